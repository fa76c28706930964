// Messages whose body says which one they are, and shows any change to it.
import { once } from 'node:events';

export function numberedBody(number, size = 100) {
  return Buffer.alloc(size, `${number},`);
}

export function numberOf(body) {
  const number = Number.parseInt(body.toString('latin1', 0, 12), 10);
  if (!body.equals(numberedBody(number, body.length)))
    throw new Error(`the body of message ${number} has changed`);
  return number;
}

export function range(from, to) {
  return Array.from({ length: to - from }, (_, index) => from + index);
}

/** Publishes and waits for the confirms. `options` may be a function of the number. */
export async function publishNumbered(channel, queue, numbers, options = {}, size = 100) {
  for (const number of numbers) {
    const own = typeof options === 'function' ? options(number) : options;
    if (!channel.sendToQueue(queue, numberedBody(number, size), own)) await once(channel, 'drain');
  }
  await channel.waitForConfirms();
}

/** Consumes until `count` messages have come, acking those that `shouldAck` picks, and then cancels. */
export async function consumeNumbered(channel, queue, count, shouldAck = (_number) => true) {
  const received = [];
  let consuming: Promise<{ consumerTag: string }>;
  await new Promise((resolve) => {
    consuming = channel.consume(queue, (message) => {
      const number = numberOf(message.content);
      received.push({ number, message, redelivered: message.fields.redelivered });
      if (shouldAck(number)) channel.ack(message);
      if (received.length === count) resolve(undefined);
    });
  });
  await channel.cancel((await consuming).consumerTag);
  return received;
}

export function numbersOf(received) {
  return received.map(({ number }) => number);
}
