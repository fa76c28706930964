// The quiet tenant, in a process of its own so that the bad tenant's client cannot delay it.
// It sends at a steady pace whether or not answers come, so a stall counts for all that it delays.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';

const EVERY_MS = 5;

process.on('disconnect', () => process.exit());
const channel = await (await connect(process.argv[2], { noDelay: true })).createChannel();
const { queue } = await channel.assertQueue('', { exclusive: true });
const times = [];
let sent = 0;
await channel.consume(queue, (message) => times.push(performance.now() - Number(message.content)), {
  noAck: true,
});
const timer = setInterval(() => {
  sent++;
  channel.sendToQueue(queue, Buffer.from(String(performance.now())));
}, EVERY_MS);
while (times.length === 0) await sleep(EVERY_MS);
process.send('started');

await once(process, 'message');
clearInterval(timer);
while (times.length < sent) await sleep(EVERY_MS);
times.sort((a, b) => a - b);
process.send({ p99: times[Math.floor(times.length * 0.99)], worst: times.at(-1) });
