import { once } from 'node:events';
import { codeOf } from '../../base/errors.js';
import { type RunningBroker, startBroker } from '../../index.js';
import { interruptibly } from '../perf/interrupt.js';
import { runShop } from './shop.js';

/** Runs until Ctrl-C, and leaves nothing behind. */
export function demo(httpPort: number | undefined, amqpPort = 0): Promise<void> {
  return interruptibly(async (signal) => {
    const broker = await start(httpPort, amqpPort);
    let shop: Awaited<ReturnType<typeof runShop>> | undefined;
    try {
      shop = await runShop(broker);
      process.stdout.write(
        [
          `The console is at ${broker.httpUrl} (log in as guest, password guest).`,
          `Your own clients can use ${broker.url}`,
          '',
          'A shop takes orders. Find out why "shipping" backs up, then trace a failed payment and redrive it.',
          'Ctrl-C ends the demo and removes its data.\n',
        ].join('\n'),
      );
      if (!signal.aborted) await once(signal, 'abort');
    } finally {
      // Both at once, since a blocked publisher cannot close until the broker does.
      await Promise.all([shop?.stop(), broker.close()]);
    }
  });
}

/** Not on AMQP's usual port, where real clients would trust their messages to it. */
async function start(httpPort: number | undefined, amqpPort: number): Promise<RunningBroker> {
  try {
    return await startBroker({ ephemeral: true, httpPort, amqpPort });
  } catch (error) {
    if (httpPort !== undefined || codeOf(error) !== 'PORT_UNAVAILABLE') throw error;
    return start(0, amqpPort);
  }
}
