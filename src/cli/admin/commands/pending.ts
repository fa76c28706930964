import { bytes, counted, quoted } from '../../../display/format.js';
import { wholeNumber } from '../../../display/values.js';
import { pages } from '../client/pages.js';
import { below, type queueAt, type Resource } from '../client/resources.js';
import { type Command, command } from '../command.js';
import type { Context } from '../context.js';
import { type CommonArgs, text } from '../options.js';
import { type Fields, table } from '../terminal/table.js';

const COLUMNS: Fields = {
  due: 'due_at',
  state: 'state',
  deliveries: 'delivery_count',
  'message id': 'properties.message_id',
  key: 'routing_key',
  size: ['payload_bytes', bytes],
};

export const PENDING_OPTIONS = { count: { ...text('How many'), default: '20' } };

/** For queues and for delayed exchanges. */
export function pendingCommands(noun: string, ownerAt: typeof queueAt): Command[] {
  return [
    command({
      usage: 'pending <name>',
      describe: 'List the messages that wait for their time, soonest first',
      options: PENDING_OPTIONS,
      examples: [[`${noun} pending reminders`, 'The next twenty to fall due']],
      run: (args, context) => showPending(context, ownerAt(args, args.name), args),
    }),
    command({
      usage: 'cancel <name> <id>',
      describe: 'Drop the pending messages with a message id',
      examples: [[`${noun} cancel reminders order-17`, 'It will not be delivered']],
      run: (args, context) => cancelPending(context, ownerAt(args, args.name), args.id),
    }),
  ];
}

export async function showPending(
  { api, output }: Context,
  owner: Resource,
  args: CommonArgs & { count: string },
): Promise<void> {
  const count = wholeNumber('--count', args.count, 1);
  const items: object[] = [];
  for await (const page of pages(api, below(owner, '/pending'), count, args.json ? 0 : 1))
    items.push(...page);
  await output.show(items, () => (items.length > 0 ? table(items, COLUMNS) : ['No message is pending.']));
}

export async function cancelPending({ api, output }: Context, owner: Resource, id: string): Promise<void> {
  const result = await api.post<{ cancelled: number }>(
    below(owner, '/cancel'),
    { message_id: id },
    { isSlow: true },
  );
  if (result.cancelled === 0)
    throw new Error(`no message with id ${quoted(id)} is pending in ${owner.label}`);
  await output.done(`Cancelled ${counted(result.cancelled, 'message')} in ${owner.label}.`, result);
}
