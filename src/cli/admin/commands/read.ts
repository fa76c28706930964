import { START_FORMS } from '../../../arguments/stream-start.js';
import { counted } from '../../../display/format.js';
import { wholeNumber } from '../../../display/values.js';
import type { MessageView } from '../../../http/views/message-json.js';
import type { Api } from '../client/api.js';
import { pages } from '../client/pages.js';
import { below, queueAt, type Resource } from '../client/resources.js';
import { command } from '../command.js';
import type { Context } from '../context.js';
import { flag, text } from '../options.js';
import { MessagePrinter } from '../terminal/messages.js';

const SHOWN_BYTES = 1000;

const RAW = flag('Print only the bodies, byte for byte');

export const peek = command({
  usage: 'peek <queue>',
  describe: 'Show the first messages of a queue, changing nothing',
  options: {
    count: { ...text('How many'), default: '10' },
    truncate: text(`Bytes of each body, 0 for all [default: ${SHOWN_BYTES}; all with --json or --raw]`),
    offset: text(`In a stream, where to start: ${START_FORMS}`),
    partition: text('In a stream, only this partition'),
    raw: RAW,
  },
  examples: [
    ['peek orders', 'The next ten messages'],
    ['peek orders --count 100000 --json > orders.json', 'A copy of a backlog'],
  ],
  async run(args, { api, output }) {
    const printer = new MessagePrinter(output, args.raw);
    const count = wholeNumber('--count', args.count, 1);
    const truncate = wholeNumber('--truncate', args.truncate ?? `${args.json || args.raw ? 0 : SHOWN_BYTES}`);
    for await (const page of pages(api, below(queueAt(args, args.queue), '/browse'), count, truncate, {
      offset: args.offset,
      partition: args.partition,
    }))
      await printer.print(page);
    await printer.end();
  },
});

export const get = command({
  usage: 'get <queue>',
  describe: 'Fetch messages and requeue them, or remove them with --ack',
  options: {
    count: { ...text('How many'), default: '1' },
    ack: flag('Remove them, once they are printed'),
    raw: RAW,
  },
  examples: [
    ['get orders', 'The next message, which goes back marked as redelivered'],
    ['get orders --ack --raw > order.bin', 'Take it out, and keep its body'],
  ],
  async run(args, context) {
    const printer = new MessagePrinter(context.output, args.raw);
    const count = wholeNumber('--count', args.count, 1);
    const queue = queueAt(args, args.queue);
    if (args.ack) await printThenRemove(context, queue, count, printer);
    else await printer.print(await fetchFrom(context.api, queue, count, 'ack_requeue_true'));
    await printer.end();
  },
});

function fetchFrom(api: Api, queue: Resource, count: number, ackmode: string): Promise<MessageView[]> {
  // Giving up on an answer that has already removed its messages would lose them.
  return api.post(below(queue, '/get'), { count, ackmode, encoding: 'auto' }, { isSlow: true });
}

/** The API removes a message before it answers, so each is first read without that, and printed. */
async function printThenRemove(
  { api, output }: Context,
  queue: Resource,
  count: number,
  printer: MessagePrinter,
) {
  for (let left = count; left > 0; ) {
    const { value: seen = [] } = await pages(api, below(queue, '/browse'), left).next();
    if (seen.length === 0) return;
    await printer.print(seen);
    const removed = await fetchFrom(api, queue, seen.length, 'ack_requeue_false');

    // Another client may have changed the head of the queue between the two requests.
    const unmatched = seen.map(identity);
    const unseen = removed.filter((message) => {
      const index = unmatched.indexOf(identity(message));
      if (index >= 0) unmatched.splice(index, 1);
      return index < 0;
    });
    await printer.print(unseen).catch((error) => {
      output.note(`Removed but not printed: ${JSON.stringify(unseen)}`);
      throw error;
    });
    const kept = `${counted(unmatched.length, 'message')} printed but not removed`;
    if (removed.length === 0) throw new Error(`${kept}: the queue is paused, or another client was first`);
    if (unmatched.length > 0) output.note(`${kept}: another client is using the queue.`);
    left -= removed.length;
  }
}

function identity({ exchange, routing_key, properties, payload }: MessageView): string {
  // A quorum queue adds this header on delivery.
  const { 'x-delivery-count': _count, ...headers } = properties.headers ?? {};
  return JSON.stringify([exchange, routing_key, { ...properties, headers: undefined }, headers, payload]);
}
