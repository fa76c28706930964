import type { Message } from 'amqplib';
import { commit, selectTransaction } from '../../../support/transactions.js';
import type { Checker } from '../checker/checker.js';
import type { Client } from '../client.js';
import type { Random } from '../random.js';
import { idOf, noteDelivery } from './consumer.js';
import { encode, persistent } from './publisher.js';

const TX_ROLLBACK = (90 << 16) | 30;

/** Turns each message of `inbox` into one in `left` and one in `right`, a few to a transaction. */
export async function startTransactor(client: Client, checker: Checker, random: Random) {
  const channel = await client.channel();
  const waiting: Message[] = [];
  let isWorking = false;

  const stage = (inputs: Message[]) => {
    const transaction = checker.transacting('inbox', inputs.map(idOf));
    for (const input of inputs) {
      for (const queue of ['left', 'right']) {
        const output = persistent(queue, input.content.length);
        channel.publish(...encode(checker.publishing(output, transaction), output));
      }
      channel.ack(input);
    }
    return transaction;
  };

  const work = async () => {
    isWorking = true;
    while (waiting.length > 0) {
      const inputs = waiting.splice(0, random.scaled(1, 20));
      if (random.chance(0.1)) {
        stage(inputs);
        await channel.rpc(TX_ROLLBACK, {}, TX_ROLLBACK + 1);
      }
      const transaction = stage(inputs);
      checker.committing(transaction);
      await commit(channel);
      checker.committed(transaction);
    }
    isWorking = false;
  };

  await selectTransaction(channel);
  await channel.prefetch(60);
  await channel.consume('inbox', (message) => {
    if (!message) return client.fail(new Error('the consumer of inbox was cancelled'));
    noteDelivery(checker, 'inbox', message);
    waiting.push(message);
    if (!isWorking) work().catch(client.fail);
  });
}
