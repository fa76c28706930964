import { localUri } from '../../../definitions/shovel-uri.js';
import { quoted } from '../../../display/format.js';
import { printable } from '../../../display/printable.js';
import { endOf, lacksPassword, redriveOutcome, stateOf, withPassword } from '../../../display/shovels.js';
import { pairsOf, tableOf, wholeNumber } from '../../../display/values.js';
import type { ShovelView } from '../../../http/views/shovel-views.js';
import type { RedriveResult } from '../../../shovels/status.js';
import { below, collection, inVhost, type Resource, vhostOf } from '../client/resources.js';
import { command, type Group } from '../command.js';
import type { CommonArgs } from '../options.js';
import type { Input } from '../terminal/input.js';
import { remove, save } from './changes.js';
import { listing } from './listing.js';

function shovelAt(
  base: 'parameters/shovel' | 'shovels/vhost',
  args: CommonArgs & { name: string },
): Resource {
  return inVhost(args, base, [args.name], `shovel ${quoted(args.name)}`);
}

/** Asks for each password that is left out, so that none has to stand in a command line. */
async function completed(uris: unknown, input: Input): Promise<unknown> {
  if (typeof uris === 'string' && lacksPassword(uris))
    return withPassword(uris, await input.password(`Password for ${uris.replace(/\?.*/s, '')}`));
  if (!Array.isArray(uris)) return uris;
  const list = [];
  for (const uri of uris) list.push(await completed(uri, input));
  return list;
}

export const shovels: Group = {
  noun: 'shovels',
  describe: 'Move messages between queues, exchanges and brokers',
  commands: [
    listing({
      what: 'shovels',
      from: (args) => collection('shovels', args),
      rows: (items: ShovelView[]) =>
        items.map((one) => ({
          ...one,
          status: stateOf(one),
          from: endOf(one, 'src'),
          to: endOf(one, 'dest'),
        })),
      columns: {
        vhost: 'vhost',
        name: 'name',
        state: 'status',
        from: 'from',
        to: 'to',
        forwarded: 'forwarded',
        pending: 'pending',
        parked: 'parked',
        reason: 'reason',
      },
      examples: [['shovels list --vhost shop', 'The shovels of one vhost, and why any has stopped']],
    }),
    command({
      usage: 'show <name>',
      describe: 'Show the definition of a shovel, without passwords',
      examples: [['shovels show orders', 'Print it as "shovels set" takes it']],
      async run(args, { api, output }) {
        const shovel = await api.get<{ value: Record<string, unknown> }>(shovelAt('parameters/shovel', args));
        await output.show(shovel, () => pairsOf(shovel.value).map(printable));
      },
    }),
    command({
      usage: 'set <name> [definition..]',
      describe: 'Add or replace a shovel, defined by KEY=VALUE words; a URI left out is this vhost',
      examples: [
        [
          'shovels set orders src-uri=amqp://ada@old-host src-queue=orders dest-queue=orders',
          "Drain another broker's queue; it asks for the password",
        ],
        ['shovels set once src-queue=a dest-queue=b src-delete-after=queue-length', 'Move what is there now'],
      ],
      async run(args, context) {
        // The usual complaint would quote the word, which may be a URI with a password.
        if (args.definition.some((word) => !/^[\w-]+=/.test(word)))
          throw new Error('each word of a definition is KEY=VALUE, such as src-queue=orders');
        const value = tableOf(args.definition);
        for (const key of ['src-uri', 'dest-uri'])
          value[key] = await completed(value[key] ?? localUri(vhostOf(args)), context.input);
        await save(context, shovelAt('parameters/shovel', args), { value });
      },
    }),
    command({
      usage: 'restart <name>',
      describe: 'Make a shovel connect again now',
      examples: [['shovels restart orders', 'Do not wait for its next attempt']],
      async run(args, { api, output }) {
        const shovel = shovelAt('shovels/vhost', args);
        await api.delete(below(shovel, '/restart'));
        await output.done(`Restarted ${shovel.label}.`);
      },
    }),
    command({
      usage: 'redrive <name>',
      describe: 'Send the messages that a shovel has parked to its destination',
      options: {
        count: { type: 'string', describe: 'At most this many messages' },
        queue: { type: 'string', describe: 'Send them to this queue of the destination alone' },
      },
      examples: [
        ['shovels redrive orders', 'Try each parked message once more'],
        ['shovels redrive orders --queue audit', 'Give them only to the queue that was full'],
      ],
      async run(args, { api, output }) {
        const count = args.count === undefined ? undefined : wholeNumber('--count', args.count, 1);
        const action = below(shovelAt('shovels/vhost', args), '/redrive');
        const result = await api.post<RedriveResult>(action, { count, queue: args.queue }, { isSlow: true });
        await output.done(redriveOutcome(result), result);
      },
    }),
    command({
      usage: 'delete <name>',
      describe: 'Stop and delete a shovel',
      examples: [['shovels delete orders', 'What it has not moved stays in the source queue']],
      run: (args, context) => remove(context, shovelAt('parameters/shovel', args)),
    }),
  ],
};
