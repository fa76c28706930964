import type { Channel, Message } from 'amqplib';
import type { Checker } from '../checker/checker.js';
import type { Outcome } from '../checker/facts.js';
import type { Client } from '../client.js';

/** No outcome leaves the message unacked. */
export type Decide = (id: number) => Outcome | undefined;

export function idOf(message: Message): number {
  return Number(message.properties.messageId);
}

export function noteDelivery(checker: Checker, queue: string, message: Message): void {
  const { content: body, fields } = message;
  checker.delivered({ queue, id: idOf(message), body, isRedelivered: fields.redelivered });
}

export function settle(
  channel: Channel,
  checker: Checker,
  queue: string,
  message: Message,
  outcome: Outcome,
) {
  checker.settling(queue, idOf(message), outcome);
  if (outcome === 'ack') channel.ack(message);
  else channel.nack(message, false, outcome === 'requeue');
}

export async function startConsumer(
  client: Client,
  checker: Checker,
  queue: string,
  prefetch: number,
  decide: Decide,
) {
  const channel = await client.channel();
  await channel.prefetch(prefetch);
  await channel.consume(queue, (message) => {
    if (!message) return client.fail(new Error(`the consumer of ${queue} was cancelled`));
    noteDelivery(checker, queue, message);
    const outcome = decide(idOf(message));
    if (outcome && !client.failure) settle(channel, checker, queue, message, outcome);
  });
}
