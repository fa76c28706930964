import { START_FORMS } from '../../../arguments/stream-start.js';
import { bytes, quoted } from '../../../display/format.js';
import { wholeNumber } from '../../../display/values.js';
import { below, inVhost, queueAt, type Resource } from '../client/resources.js';
import { command, type Group } from '../command.js';
import { text, YES } from '../options.js';
import { details, type Fields, table } from '../terminal/table.js';
import { remove } from './changes.js';
import { cancelPending, PENDING_OPTIONS, showPending } from './pending.js';

const GROUP: Fields = {
  name: 'name',
  mode: 'mode',
  members: 'members.length',
  lag: 'lag',
  unacked: 'unacknowledged',
  retrying: 'retrying',
  held: 'held',
  skipped: 'skipped',
  parked: 'parked',
  missed: 'missed',
};
const POSITION: Fields = {
  partition: 'partition',
  position: 'position',
  lag: 'lag',
  consumer: 'consumer_tag',
};
const MEMBER: Fields = {
  consumer: 'consumer_tag',
  user: 'user',
  connection: 'connection',
  partitions: 'partitions',
};
const PARTITION: Fields = {
  partition: 'partition',
  first: 'first_offset',
  next: 'next_offset',
  messages: 'messages',
  size: ['stored_bytes', bytes],
};

function groupAt(args: { vhost?: string | undefined; stream: string; group: string }): Resource {
  const { stream, group } = args;
  const label = `group ${quoted(group)} of stream ${quoted(stream)}`;
  return inVhost(args, 'queues', [stream, 'groups', group], label, [queueAt(args, stream)]);
}

export const streams: Group = {
  noun: 'streams',
  describe: 'Show and change the consumer groups and partitions of a stream',
  commands: [
    command({
      usage: 'groups <stream>',
      describe: 'List the consumer groups, with their lag',
      examples: [['streams groups events', 'Who is behind']],
      async run(args, { api, output }) {
        const groups = await api.get<object[]>(below(queueAt(args, args.stream), '/groups'));
        await output.show(groups, () => (groups.length > 0 ? table(groups, GROUP) : ['No groups.']));
      },
    }),
    command({
      usage: 'group <stream> <group>',
      describe: 'Show the positions and members of a group',
      examples: [['streams group events billing', 'One group in full']],
      async run(args, { api, output }) {
        const group = await api.get<{ positions: object[]; members: object[] }>(groupAt(args));
        const members = group.members.length > 0 ? ['', ...table(group.members, MEMBER)] : [];
        await output.show(group, () => [
          ...details(group, GROUP),
          '',
          ...table(group.positions, POSITION),
          ...members,
        ]);
      },
    }),
    command({
      usage: 'pending <stream> <group>',
      describe: "List a group's messages that wait for a retry, soonest first",
      options: PENDING_OPTIONS,
      examples: [['streams pending events billing', 'The next twenty to be tried again']],
      run: (args, context) => showPending(context, groupAt(args), args),
    }),
    command({
      usage: 'cancel <stream> <group> <id>',
      describe: "Drop a group's waiting retries with a message id",
      examples: [['streams cancel events billing order-17', 'The group will not try it again']],
      run: (args, context) => cancelPending(context, groupAt(args), args.id),
    }),
    command({
      usage: 'reset <stream> <group> <to>',
      describe: `Move a stopped group to ${START_FORMS}`,
      options: { partition: text('Only in this partition') },
      examples: [['streams reset events billing 2h', 'Read the last two hours again']],
      async run(args, { api, output }) {
        const group = groupAt(args);
        const partition =
          args.partition === undefined ? undefined : wholeNumber('--partition', args.partition);
        await api.post(below(group, '/reset'), { offset: args.to, partition });
        await output.done(`Reset ${group.label}.`);
      },
    }),
    command({
      usage: 'delete-group <stream> <group>',
      describe: 'Forget a stopped group and its positions',
      options: YES,
      examples: [['streams delete-group events billing', 'It would start anew']],
      async run(args, context) {
        const group = groupAt(args);
        await context.input.confirm(async () => `Delete ${group.label} and lose its positions?`);
        await remove(context, group);
      },
    }),
    command({
      usage: 'partitions <stream> [count]',
      describe: 'List the partitions, after raising their number to the count',
      examples: [['streams partitions events 8', 'Make it eight']],
      async run(args, { api, output }) {
        const list = below(queueAt(args, args.stream), '/partitions');
        if (args.count !== undefined) await api.put(list, { count: wholeNumber('the count', args.count, 1) });
        const partitions = await api.get<object[]>(list);
        await output.show(partitions, () => table(partitions, PARTITION));
      },
    }),
  ],
};
