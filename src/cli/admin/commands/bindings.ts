import { isDeepStrictEqual } from 'node:util';
import { quoted } from '../../../display/format.js';
import { tableOf } from '../../../display/values.js';
import type { bindingView } from '../../../http/views/topology-views.js';
import { collection, exchangeAt, inVhost, queueAt } from '../client/resources.js';
import { command, type Group } from '../command.js';
import { type CommonArgs, flag, repeated, text } from '../options.js';
import { remove } from './changes.js';
import { exchangeName } from './exchanges.js';
import { listing } from './listing.js';

type Binding = ReturnType<typeof bindingView>;
type Ends = CommonArgs & { source: string; destination: string; key?: string; 'to-exchange'?: boolean };

const OPTIONS = {
  key: text('The routing key [default: empty]'),
  arg: repeated('An argument, as KEY=VALUE'),
  'to-exchange': flag('The destination is an exchange, not a queue'),
};

function bindingAt(args: Ends, ...rest: string[]) {
  const { source, destination, key = '' } = args;
  const [kind, at] = args['to-exchange'] ? ['e', exchangeAt] : ['q', queueAt];
  const label = `binding from ${quoted(source)} to ${quoted(destination)} with key ${quoted(key)}`;
  const ends = [exchangeAt(args, source), at(args, destination)];
  return inVhost(args, 'bindings', ['e', source, kind, destination, ...rest], label, ends);
}

export const bindings: Group = {
  noun: 'bindings',
  describe: 'List, add and delete bindings',
  commands: [
    listing({
      what: 'bindings',
      from: (args) => collection('bindings', args),
      columns: {
        vhost: 'vhost',
        source: ['source', exchangeName],
        to: 'destination_type',
        destination: 'destination',
        key: 'routing_key',
        arguments: 'arguments',
      },
      examples: [['bindings --vhost shop', 'The bindings of one vhost']],
    }),
    command({
      usage: 'add <source> <destination>',
      describe: 'Bind a queue or an exchange to an exchange',
      options: OPTIONS,
      examples: [
        ["bindings add events orders --key 'order.*'", 'Route by topic'],
        ['bindings add amq.headers pdfs --arg x-match=all --arg format=pdf', 'Route by headers'],
      ],
      async run(args, { api, output }) {
        const binding = bindingAt(args);
        await api.post(binding, { routing_key: args.key ?? '', arguments: tableOf(args.arg) });
        await output.done(`Added ${binding.label}.`);
      },
    }),
    command({
      usage: 'delete <source> <destination>',
      describe: 'Delete the binding with this key and these arguments',
      options: OPTIONS,
      examples: [["bindings delete events orders --key 'order.*'", 'Undo that binding']],
      async run(args, context) {
        const table = tableOf(args.arg);
        const between = await context.api.get<Binding[]>(bindingAt(args));
        const found = between.find(
          (one) => one.routing_key === (args.key ?? '') && isDeepStrictEqual({ ...one.arguments }, table),
        );
        if (!found)
          throw new Error(
            `${bindingAt(args).label} not found; --key and --arg must match "leveret bindings"`,
          );
        await remove(context, bindingAt(args, found.properties_key));
      },
    }),
  ],
};
