import { readdir, readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';
import { startLeveret } from '../../../bench/leveret-process.js';
import { runPerf } from '../../../bench/run-perf.js';
import { bytesIn } from '../../support/files.js';

const MIB = 2 ** 20;
const SAMPLES = 120;
/** What the last third's median may be above the middle third's. The first third is warm-up. */
const SLACK = { 'memory, MiB': 24, 'file descriptors': 12, 'disk, MiB': 24 };
const STEADY = [
  { shape: 'durable', rate: 2000 },
  { shape: 'fanout', rate: 300 },
  { shape: 'priority', rate: 1000 },
];

/** Mixed traffic with connections, channels and queues coming and going. Throws if anything keeps growing. */
export async function runSoak({ seconds, judged = Object.keys(SLACK) }): Promise<string> {
  const broker = await startLeveret(['--memory-budget', '32MiB']);
  const stop = new AbortController();
  try {
    const steady = STEADY.map((flags) =>
      runPerf(broker.url, { ...flags, duration: seconds, warmup: 0 }, stop.signal),
    );
    const [samples, rounds] = await Promise.all([
      sample(broker, seconds),
      churn(broker.url, Date.now() + seconds * 1000),
      ...steady,
    ]);
    const levels = Object.entries(SLACK).map(([name, slack]) => {
      const [middle, last] = [1, 2].map((third) =>
        median(samples.slice((third * SAMPLES) / 3, ((third + 1) * SAMPLES) / 3).map((each) => each[name])),
      );
      if (judged.includes(name) && last > middle + slack)
        throw new Error(`${name} grew from ${middle} to ${last}`);
      return `${name} ${middle} to ${last}`;
    });
    return `soak: ${seconds} s, ${rounds} rounds of churn; ${levels.join('; ')}`;
  } finally {
    stop.abort();
    await broker.stop();
  }
}

async function sample({ pid, dataDir }, seconds) {
  const samples = [];
  while (samples.length < SAMPLES) {
    await sleep((seconds * 1000) / SAMPLES);
    samples.push({
      'memory, MiB': Math.round(
        Number((await readFile(`/proc/${pid}/status`, 'latin1')).match(/RssAnon:\s*(\d+)/)[1]) / 1024,
      ),
      'file descriptors': (await readdir(`/proc/${pid}/fd`)).length,
      'disk, MiB': Math.round((await bytesIn(dataDir)) / MIB),
    });
  }
  return samples;
}

/** Each round leaves messages unacked, dead-letters some and deletes its queue. One message stays stuck throughout. */
async function churn(url, until) {
  const keeper = await connect(url);
  const kept = await keeper.createConfirmChannel();
  await kept.assertQueue('dead', { maxLength: 500 });
  kept.sendToQueue('dead', Buffer.from('stuck'), { persistent: true });
  await kept.get('dead');

  let rounds = 0;
  for (; Date.now() < until; rounds++) {
    const connection = (await connect(url, { noDelay: true })).on('error', () => {});
    const [channel, consumer] = await Promise.all([
      connection.createConfirmChannel(),
      connection.createChannel(),
    ]);
    const options = {
      exclusive: rounds % 2 === 0,
      expires: 2000,
      messageTtl: 500,
      deadLetterExchange: '',
      deadLetterRoutingKey: 'dead',
    };
    const { queue } = await channel.assertQueue(`churn.${rounds}`, options);
    await channel.bindQueue(queue, 'amq.topic', `${queue}.#`);
    for (let number = 0; number < 40; number++)
      channel.publish('amq.topic', queue, Buffer.alloc(2000), { persistent: number % 2 === 0 });
    await channel.waitForConfirms();
    await consumer.prefetch(10);
    await consumer.consume(queue, () => {});
    if (rounds % 3 === 0) connection.connection.stream.destroy(new Error('dropped'));
    else await connection.close();
    await sleep(20);
  }
  await keeper.close();
  return rounds;
}

function median(values) {
  return values.sort((a, b) => a - b)[values.length >> 1];
}
