import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { openChannel, testBroker } from '../support/broker.js';
import { addTenant, apiAs } from '../support/http.js';
import { publishNumbered, range } from '../support/numbered.js';

async function scrape(broker) {
  const { text } = await apiAs(broker).call('GET', '/metrics');
  const lines = text
    .trim()
    .split('\n')
    .filter((line) => !line.startsWith('#'));
  return {
    text,
    values: Object.fromEntries(
      lines.map((line) => [line.replace(/ \S+$/, ''), Number(line.split(' ').at(-1))]),
    ),
  };
}

test('metrics show queues, discards, spill and syncs, with names as text', async () => {
  const broker = await testBroker({ memoryBudget: '1MiB' });
  const { channel } = await openChannel(broker);
  await channel.assertQueue('a"b\\');
  await publishNumbered(channel, 'a"b\\', range(0, 3000), {}, 1000);
  await publishNumbered(channel, 'nowhere', [0]);
  await channel.get('a"b\\');

  const { values } = await scrape(broker);
  expect(values).toMatchObject({
    'rabbitmq_queue_messages_ready{vhost="/",queue="a\\"b\\\\"}': 2999,
    'rabbitmq_queue_messages_unacked{vhost="/",queue="a\\"b\\\\"}': 1,
    'rabbitmq_global_messages_confirmed_total{protocol="amqp091"}': 3001,
    'leveret_messages_discarded_total{vhost="/",reason="unroutable"}': 1,
    rabbitmq_connections: 1,
  });
  expect(values['leveret_spilled_bytes_total{vhost="/"}']).toBeGreaterThan(1_500_000);
  expect(values.leveret_sync_duration_seconds_count).toBeGreaterThan(0);
  expect(Object.values(values).filter((value) => !(value >= 0))).toEqual([]);
});

test('a global counter does not fall when a vhost is deleted', async () => {
  const broker = await testBroker();
  await publishNumbered((await openChannel(await addTenant(broker, 'shop'))).channel, 'nowhere', range(0, 5));
  await scrape(broker);
  await apiAs(broker).delete('vhosts/shop');
  expect((await scrape(broker)).values['rabbitmq_global_messages_received_total{protocol="amqp091"}']).toBe(
    5,
  );
});

test('the example alerts use metrics that exist', async () => {
  const { groups } = parse(await readFile('deploy/alerts.yaml', 'utf8'));
  const used = groups[0].rules.flatMap(({ expr }) => expr.match(/(leveret|rabbitmq)_\w+/g) ?? []);
  const { text } = await scrape(await testBroker());
  const missing = used.filter((name) => !text.includes(`# TYPE ${name.replace(/_bucket$/, '')} `));
  // Only a broker with TLS has this one.
  expect(missing).toEqual(['leveret_certificate_expiry_timestamp_seconds']);
});

test('the OpenAPI document has the schema that a request is held to', async () => {
  const api = apiAs(await testBroker());
  const { paths } = await api.get('openapi.json');
  const { schema } = paths['/api/permissions/{vhost}/{user}'].put.requestBody.content['application/json'];
  expect(schema.required).toEqual(['configure', 'write', 'read']);
  expect((await api.call('PUT', 'permissions/%2F/guest', { configure: '', read: '' })).body.reason).toBe(
    'write: is missing',
  );
  expect(paths['/api/queues'].get.parameters.map(({ name }) => name)).toContain('page_size');
});
