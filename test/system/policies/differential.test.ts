// Gives Leveret and RabbitMQ 4 the same queues, policies and traffic, and compares what they make of them.
// DIFFERENTIAL_SEED and DIFFERENTIAL_RUNS choose other or more cases.
import { isDeepStrictEqual } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Api } from '../../../conformance/support/api.js';
import { openChannel, testBroker, until } from '../../support/broker.js';
import { numberedBody, numberOf, range } from '../../support/numbered.js';
import { PROMPT_STATISTICS, startRabbitMq } from '../../support/rabbitmq.js';
import { BODY_SIZE, DEAD_LETTER_EXCHANGES, randomEstates } from './estates.js';

const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);
const RUNS = Number(process.env.DIFFERENTIAL_RUNS ?? 25);
const PUBLISHES = 12;
const SOON = { timeout: 20_000, interval: 50 };

let rabbitMq: Awaited<ReturnType<typeof startRabbitMq>>;

beforeAll(async () => {
  const config = [...PROMPT_STATISTICS, 'deprecated_features.permit.queue_master_locator = true'];
  rabbitMq = await startRabbitMq({ series: 4, management: true, config });
});
afterAll(() => rabbitMq?.stop());

/** One broker's copy of an estate. */
async function build(broker, vhost, { queues, policies, operatorPolicies }) {
  const api = new Api(broker.httpUrl, { name: 'guest', password: 'guest' });
  await api.put(`/vhosts/${vhost}`);
  for (const policy of policies) await api.put(`/policies/${vhost}/${policy.name}`, policy);
  for (const policy of operatorPolicies) await api.put(`/operator-policies/${vhost}/${policy.name}`, policy);
  const { connection, channel } = await openChannel({ url: `${broker.url}/${vhost}` });
  await channel.prefetch(1);
  await channel.assertQueue('dead');
  for (const exchange of DEAD_LETTER_EXCHANGES) {
    await channel.assertExchange(exchange, 'fanout');
    await channel.bindQueue('dead', exchange, '');
  }
  for (const queue of queues) await channel.assertQueue(queue.name, { arguments: queue.arguments });
  const remove = () => connection.close().then(() => api.delete(`/vhosts/${vhost}`));
  return { api, vhost, channel, remove, deaths: new Set() };
}

async function policiesOf({ api, vhost }, { name }) {
  const queue = await api.get(`/queues/${vhost}/${name}?disable_stats=true`);
  return [queue.policy || null, queue.operator_policy || null, { ...queue.effective_policy_definition }];
}

/** Gives the numbers of those that were confirmed. */
async function publish({ channel }, { name }) {
  const confirmed = [];
  for (const number of range(0, PUBLISHES)) {
    const body = numberedBody(number, BODY_SIZE);
    const error = await new Promise((resolve) =>
      channel.sendToQueue(name, body, { persistent: true }, resolve),
    );
    if (!error) confirmed.push(number);
  }
  return confirmed;
}

/** Gives the first message back three times, which passes a delivery limit of 1, and then rejects one for good. */
async function failAndDrain({ channel }, { name }) {
  const failed = [];
  for (const requeue of [true, true, true, false]) {
    const message = await channel.get(name);
    if (!message) break;
    failed.push(numberOf(message.content));
    channel.reject(message, requeue);
  }
  const left = [];
  for (let message = await channel.get(name); message; message = await channel.get(name)) {
    left.push(numberOf(message.content));
    channel.ack(message);
  }
  return { failed, left };
}

/** RabbitMQ's quorum queues refuse a little past their limit, so this does not say how many were refused. */
function fate(confirmed, { failed, left }) {
  if (failed.length === 0) return 'all gone';
  const dropped = confirmed.filter((number) => !failed.includes(number) && !left.includes(number));
  return { refuses: confirmed.length < PUBLISHES, dropped, isDeliveryLimited: failed[2] !== failed[0] };
}

async function hasDroppedItsStart({ channel }, { name }) {
  const seen = [];
  const options = { arguments: { 'x-stream-offset': 'first' } };
  const { consumerTag } = await channel.consume(name, (message) => seen.push(message), options);
  await until(() => seen.length > 0);
  await channel.cancel(consumerTag);
  channel.ack(seen[0]);
  return numberOf(seen[0].content) > 0;
}

/** Which queue's dead letters have gone to which exchange, with which key. */
async function deathsSoFar({ channel, deaths }) {
  for (
    let letter = await channel.get('dead', { noAck: true });
    letter;
    letter = await channel.get('dead', { noAck: true })
  ) {
    const { exchange, routingKey } = letter.fields;
    deaths.add(`${letter.properties.headers['x-first-death-queue']} -> ${exchange} ${routingKey}`);
  }
  return [...deaths].sort();
}

/** Reads both until they agree, since RabbitMQ's figures, expiry and retention lag. */
async function expectSame(sides, read, what) {
  const differences = async () => {
    const [leveret, rabbitMq] = await Promise.all(sides.map(read));
    return isDeepStrictEqual(leveret, rabbitMq) ? 'none' : { leveret, rabbitMq };
  };
  await expect.poll(differences, { ...SOON, message: what }).toBe('none');
}

test.for(randomEstates(SEED, RUNS).map((estate, index) => [index, estate]))(
  `estate %i of seed ${SEED} has the same policies, settings and messages on both`,
  async ([index, estate]) => {
    const brokers = [await testBroker(), rabbitMq];
    const sides = await Promise.all(brokers.map((broker) => build(broker, `estate-${index}`, estate)));
    const about = (queue) => JSON.stringify({ ...estate, queues: queue });
    for (const queue of estate.queues) {
      await expectSame(sides, (side) => policiesOf(side, queue), about(queue));
      const confirmed = await Promise.all(sides.map((side) => publish(side, queue)));
      if (queue.type === 'stream') {
        await expectSame(sides, (side) => hasDroppedItsStart(side, queue), about(queue));
        continue;
      }
      const isEmpty = async ({ channel }) => (await channel.checkQueue(queue.name)).messageCount === 0;
      await expectSame(sides, isEmpty, about(queue));
      const [ours, theirs] = await Promise.all(sides.map((side) => failAndDrain(side, queue)));
      expect(fate(confirmed[0], ours), about(queue)).toEqual(fate(confirmed[1], theirs));
    }
    await expectSame(sides, deathsSoFar, about(estate.queues));
    await Promise.all(sides.map((side) => side.remove()));
  },
);
