import { expect, test } from 'vitest';
import { until } from '../../support/broker.js';
import { expectText } from '../../support/browser.js';
import { collect, KEEP } from '../../support/deliveries.js';
import { path } from '../../support/http.js';
import { MARKUP, useConsole } from './rig.js';

const openConsole = useConsole();

test('from the overview to a failed message, its trace, and back into its queue', async () => {
  const { api, channel, start, follow, sees, main, press, act, isTold, page } = await openConsole();
  await api.put('vhosts/%2F', { tracing: true });
  await channel.assertQueue(MARKUP, { arguments: { 'x-retry-delays': [1] } });
  const failing = await collect(channel, MARKUP, (message) => channel.nack(message));
  const body = `{"id":12345678901234567890,"note":${JSON.stringify(MARKUP)}}`;
  channel.sendToQueue(MARKUP, Buffer.from(body), { messageId: MARKUP, headers: { [MARKUP]: 'a\u202eb' } });
  const parked = path`queues/%2F/${`${MARKUP}.dead-letter`}`;
  await until(async () => (await api.call('GET', parked)).body.messages === 1);
  await channel.cancel(failing.seen[0].fields.consumerTag);

  await start();
  await sees('Dead letters');
  await follow(`${MARKUP}.dead-letter`);
  await main.locator('summary').click();
  await expectText(main.locator('pre'), `"id": 12345678901234567890,\n  "note": ${JSON.stringify(MARKUP)}`);
  await sees('a\\u202eb');
  await expectText(main.locator('.deaths'), /delivery_limit\s+1/);
  await press('Hex');
  await expectText(main.locator('pre'), '000000  7b 22 69 64');
  expect(await main.locator('img').count()).toBe(0);
  expect((await api.get(`${parked}/browse`)).items).toMatchObject([{ redelivered: false }]);

  await follow('Trace this message');
  await expectText(main.getByRole('list'), /published.*waiting for a retry.*redelivered.*parked from/s);
  await page.goBack();
  await act('Redrive');
  await isTold('Moved 1 message back.');
  await sees('No message is ready');
  expect((await channel.get(MARKUP)).content.toString()).toBe(body);
});

test('publish, move, pause, purge and delete, each after saying what will happen', async () => {
  const { api, channel, start, sees, press, act, answer, dialog, page, follow, isTold } = await openConsole();
  await channel.assertQueue('spare');
  await start('/queues');
  await act('Add a queue', { Name: MARKUP, Arguments: 'x-max-length = 50' });
  const queue = () => api.get(path`queues/%2F/${MARKUP}`);
  expect(await queue()).toMatchObject({ durable: true, arguments: { 'x-max-length': 50 } });
  for (const id of ['007', '2', '3'])
    await act('Publish', { Body: `${MARKUP}\nß`, 'Message id': id, Headers: 'n=1\ns="1"' });

  await press('Move');
  await answer({ 'To the queue': 'nowhere' });
  await expectText(dialog.getByRole('alert'), 'There is no queue "nowhere"');
  await answer({ 'To the queue': 'spare', 'How many': '1' });
  await isTold('Moved 1 message to "spare".');
  const { content, properties } = await channel.get('spare');
  expect([content.toString(), properties.messageId, properties.headers]).toEqual([
    `${MARKUP}\nß`,
    '007',
    { n: 1, s: '1' },
  ]);

  await act('Pause');
  await sees('Nothing is delivered until it is resumed');
  await act('Resume');
  await sees('Messages (2)');
  await press('Purge');
  await expectText(dialog, '2 messages and any that come before you confirm will be lost for good');
  // Cancel has the focus, so a stray Enter loses nothing.
  await page.keyboard.press('Enter');
  await dialog.waitFor({ state: 'detached' });
  expect(await queue()).toMatchObject({ messages: 2, paused: false });
  await act('Purge');
  await sees('Messages (0)');

  await press('Delete');
  channel.sendToQueue(MARKUP, Buffer.from('late'));
  await channel.waitForConfirms();
  await answer();
  await expectText(dialog.getByRole('alert'), 'not empty');
  await press('Cancel', dialog);
  await sees('Messages (1)');
  await act('Delete');
  await follow('spare');
  expect((await api.get('queues')).map(({ name }) => name)).toEqual(['spare']);
});

test('a queue shows what its consumer holds, what is delayed, and where each setting comes from', async () => {
  const { api, channel, start, sees, follow, main, act, row } = await openConsole();
  await channel.assertQueue('work', { arguments: { 'x-max-length': 500 } });
  await api.put(path`policies/%2F/${MARKUP}`, { pattern: 'work', definition: { 'max-length': 70 } });
  const consumer = await collect(channel, 'work', KEEP);
  channel.sendToQueue('work', Buffer.from([0xff, 0]), { messageId: 'held' });
  channel.sendToQueue('work', Buffer.from('later'), {
    messageId: 'later',
    headers: { 'x-deliver-after': 600_000 },
  });
  await consumer.first(1);

  await start('/queues/%2F/work');
  await follow('Unacked (1)');
  await main.locator('summary').click();
  await sees(consumer.seen[0].fields.consumerTag);
  await expectText(main.locator('pre'), '000000  ff 00');
  await follow('Delayed and retrying (1)');
  await main.locator('summary', { hasText: 'later' }).click();
  await act('Cancel this message');
  await sees('No message is delayed');
  await follow('Settings');
  await expectText(row('x-max-length'), /70\s+policy "<img.*500 from its own argument/s);
});

test("a stream shows its groups' lag, resets one, and is read from an offset", async () => {
  const { api, channel, start, sees, follow, row, act, main, press } = await openConsole();
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await channel.prefetch(1);
  const { consumerTag } = await channel.consume('log', () => {}, {
    arguments: { 'x-consumer-group': MARKUP },
  });
  await channel.cancel(consumerTag);
  for (let index = 0; index < 40; index++) channel.sendToQueue('log', Buffer.from(`entry ${index}.`));
  await channel.waitForConfirms();

  await start('/streams');
  await follow('log');
  await expectText(row(MARKUP), /none\s+40/);
  await act('Reset', { 'Go on from': '33' });
  await expectText(row(MARKUP), /none\s+7/);
  expect(await api.get('queues/%2F/log/groups')).toMatchObject([{ positions: [{ position: 33 }] }]);
  await follow('Messages (40)');
  await press('Next');
  await expectText(main.locator('summary').first(), 'entry 25.');
  await main.getByLabel('From').fill('38');
  await press('Go');
  await expectText(main.locator('summary').first(), 'entry 38.');
  await sees('entry 39.');
});

test("a group's waiting retries are listed and cancelled", async () => {
  const { api, channel, start, follow, act, main, press } = await openConsole();
  await channel.assertQueue('log', { arguments: { 'x-queue-type': 'stream' } });
  await channel.prefetch(1);
  await channel.consume('log', (message) => channel.nack(message), {
    arguments: { 'x-consumer-group': 'billing', 'x-retry-delays': [3_600_000] },
  });
  channel.sendToQueue('log', Buffer.from('an invoice'), { messageId: 'i-1' });
  await expect.poll(() => api.get('queues/%2F/log/groups')).toMatchObject([{ retrying: 1 }]);

  await start('/streams');
  await follow('log');
  await press('billing');
  await expectText(main.locator('summary').first(), 'an invoice');
  await act('Cancel by id', { 'Message id': 'i-1' });
  await expect.poll(() => api.get('queues/%2F/log/groups')).toMatchObject([{ retrying: 0, lag: 0 }]);
});

test('the map draws bindings and dead-letter paths, and the tester publishes nothing', async () => {
  const { api, channel, start, main, press, act, sees, follow, row } = await openConsole();
  await channel.assertExchange(MARKUP, 'headers');
  await channel.assertQueue('eu', { deadLetterExchange: 'absent' });
  await channel.assertQueue('__proto__');
  await channel.bindQueue('__proto__', MARKUP, '', { region: 'us' });
  await start(`/exchanges/%2F/${encodeURIComponent(MARKUP)}`);
  await act(
    'Add a binding',
    { Named: 'eu', Arguments: 'region=eu' },
    main.getByRole('region', { name: 'Bindings from here' }),
  );

  await follow('Routing map');
  await main.getByLabel('Exchange', { exact: true }).fill(MARKUP);
  await main.getByLabel('Headers').fill('region=eu');
  await press('Test');
  await sees('1 queue would get it: eu.');
  expect(await main.locator('.node.lit .name').allTextContents()).toEqual([`${MARKUP.slice(0, 23)}…`, 'eu']);
  expect(await main.locator('.node.missing .name').allTextContents()).toEqual(['absent']);
  expect(await main.locator('.edge.dead_letter').count()).toBe(1);
  expect((await api.get('overview')).message_stats.publish).toBe(0);

  await main.locator('.node.exchange.lit').click();
  await act('Unbind', {}, row('region=eu'));
  expect(await api.get(path`exchanges/%2F/${MARKUP}/bindings/source`)).toMatchObject([
    { destination: '__proto__' },
  ]);
});

test('a queue named as a step of a path is refused, and no other is hit', async () => {
  const { channel, start, sees } = await openConsole();
  await channel.assertQueue('..');
  await start('/queues/%2F/..');
  await sees('Use the leveret command');
});

test('the tester and the trace show what the link asks for, and keep the focus', async () => {
  const { start, open, main, page, sees, follow } = await openConsole();
  const key = main.getByLabel('Routing key');
  await start('/routing?to=amq.topic');
  await key.fill('typed');
  await open('/routing?to=amq.topic&key=linked');
  await expect.poll(() => key.inputValue()).toBe('linked');
  await page.goBack();
  await expect.poll(() => key.inputValue()).toBe('');

  await follow('Trace');
  await sees('Tracing is off');
  await main.getByLabel('Message id').fill('order-1');
  await page.keyboard.press('Enter');
  await main.locator('[name=id][value=order-1]:focus').waitFor();
});

test('a way back to the same box starts and ends at it', async () => {
  const { channel, start, main } = await openConsole();
  await channel.assertQueue('again', { deadLetterExchange: '', deadLetterRoutingKey: 'again' });
  await start('/routing');
  const box = await main.locator('.node rect').boundingBox();
  const ends = await main
    .locator('.edge path')
    .evaluate((line) =>
      [0, line.getTotalLength()].map(
        (at) => line.getPointAtLength(at).matrixTransform(line.getScreenCTM()).y,
      ),
    );
  for (const y of ends) expect(Math.abs(y - (box.y + box.height))).toBeLessThan(3);
});

test('JSON opens indented, also after a BOM, unless that would hold up the page', async () => {
  const { channel, start, main } = await openConsole();
  await channel.assertQueue('work');
  for (const body of ['\ufeff{"a":1}', '['.repeat(16_000) + ']'.repeat(16_000)])
    channel.sendToQueue('work', Buffer.from(body));
  await channel.waitForConfirms();
  await start('/queues/%2F/work?tab=messages');
  for (const index of [1, 0]) await main.locator('summary').nth(index).click();
  await expect.poll(() => main.locator('[aria-pressed=true]').allTextContents()).toEqual(['JSON', 'Text']);
});

test('a queue that was shown as idle is not deleted under a consumer that has come since', async () => {
  const { channel, start, press, answer, dialog } = await openConsole();
  await channel.assertQueue('work');
  await start('/queues/%2F/work');
  await press('Delete');
  const consumer = await collect(channel, 'work', KEEP);
  channel.sendToQueue('work', Buffer.from('late'));
  await consumer.first(1);
  await answer();
  await expectText(dialog.getByRole('alert'), 'in use');
});
