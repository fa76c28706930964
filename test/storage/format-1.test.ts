// test/fixtures/format-1 was left by a broker that was killed with its journal not yet folded in.
// It must never be made anew: every later version has to open it as it is.
import { cp } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { checkFolder } from '../../src/maintenance/check.js';
import { openChannel, temporaryFolder, testBroker } from '../support/broker.js';
import { apiAs } from '../support/http.js';
import { consumeNumbered, numbersOf, range } from '../support/numbered.js';

test('a data folder of format 1 opens whole', async () => {
  const dataDir = await temporaryFolder();
  await cp('test/fixtures/format-1', dataDir, { recursive: true });
  expect(await checkFolder(dataDir, false)).toMatchObject({
    catalog: { problems: [] },
    vhosts: [{ problems: [] }, { problems: [] }],
  });

  const broker = await testBroker({ dataDir });
  const ada = apiAs(broker, 'ada:secret');
  expect(await ada.get('vhost-limits')).toEqual([{ vhost: 'shop', value: { 'max-queues': 10 } }]);
  expect(await ada.get('queues/shop')).toMatchObject([
    { name: 'audit', type: 'quorum', messages: 300, paused: true },
    { name: 'orders', arguments: { 'x-max-priority': 2 }, policy: 'cap', messages: 290 },
  ]);
  expect(await ada.get('exchanges/shop/events/bindings/source')).toHaveLength(2);

  await ada.post('queues/shop/audit/actions', { action: 'resume' });
  const { channel } = await openChannel({ url: `amqp://ada:secret@127.0.0.1:${broker.amqpPort}/shop` });
  const audit = await consumeNumbered(channel, 'audit', 300);
  expect(numbersOf(audit)).toEqual(range(0, 300));
  expect(audit[0].message).toMatchObject({
    fields: { exchange: 'events', routingKey: 'order.new' },
    properties: { headers: { source: 'fixture', 'x-delivery-count': 1 } },
  });
  const acked = range(0, 10).map((index) => 1 + index * 4);
  const byPriority = range(0, 300).sort((a, b) => (b % 2) - (a % 2));
  expect(numbersOf(await consumeNumbered(channel, 'orders', 290))).toEqual(
    byPriority.filter((number) => !acked.includes(number)),
  );
});
