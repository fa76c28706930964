import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder, testBroker } from '../../support/broker.js';
import { expectText } from '../../support/browser.js';
import { ALL, apiAs } from '../../support/http.js';
import { MARKUP, useConsole } from './rig.js';

const openConsole = useConsole();

test('a file of several vhosts is not merged into the chosen one, also with a BOM and CRLF', async () => {
  const { api, start, press, answer, dialog, isTold } = await openConsole();
  const importQueuesOf = async (...vhosts) => {
    const queues = vhosts.map((vhost) => ({ vhost, name: `of-${vhost}`, durable: true }));
    const buffer = Buffer.from(`\ufeff${JSON.stringify({ queues }, undefined, 2).replaceAll('\n', '\r\n')}`);
    await dialog
      .getByLabel('Definitions file')
      .setInputFiles({ name: 'd.json', mimeType: 'application/json', buffer });
    await answer();
  };
  await start('/definitions?vhost=%2F');
  await press('Import a file');
  await importQueuesOf('a', 'b');
  await expectText(dialog.getByRole('alert'), 'This file has 2 vhosts');
  await importQueuesOf('a');
  await isTold('Imported.');
  expect(await api.get('queues')).toMatchObject([{ vhost: '/', name: 'of-a' }]);
});

test('a dry run shows what a file would do, and makes nothing', async () => {
  const { api, start, press, answer, dialog, isTold } = await openConsole();
  await start('/definitions');
  await press('Dry run');
  const buffer = Buffer.from(JSON.stringify({ queues: [{ vhost: '/', name: MARKUP, colour: 'red' }] }));
  await dialog
    .getByLabel('Definitions file')
    .setInputFiles({ name: 'd.json', mimeType: 'application/json', buffer });
  await answer();
  await isTold(/1 to create, 0 to change, 1 not applied.*colour.*To create: queue/s);
  expect(await api.get('queues')).toEqual([]);
});

test('a protected vhost has no Delete until the protection is lifted', async () => {
  const { api, start, act, row } = await openConsole();
  await api.put('vhosts/shop');
  await start('/vhosts');
  await act('Protect', {}, row('shop'));
  await expectText(row('shop'), 'protected');
  expect(await row('shop').getByRole('button', { name: 'Delete' }).count()).toBe(0);
  await act('Unprotect', {}, row('shop'));
  await expectText(row('shop'), 'Delete');
  await api.delete('vhosts/shop');
});

test('a stopped vhost is not said to have no messages, and one that is gone is not offered for tracing', async () => {
  const dataDir = await temporaryFolder();
  const first = await testBroker({ dataDir });
  const vhosts = join(dataDir, 'vhosts');
  const [kept] = await readdir(vhosts);
  await apiAs(first).put('vhosts/broken');
  await first.close();
  await rm(
    join(
      vhosts,
      (await readdir(vhosts)).find((id) => id !== kept),
      'durable',
    ),
    { recursive: true },
  );

  const { start, open, sees, press, row, dialog } = await openConsole({ dataDir });
  await start('/trace?vhost=gone');
  await sees('That vhost is not there');
  await open('/vhosts');
  await press('Delete', row('broken'));
  await expectText(dialog, 'cannot be counted while it is stopped');
});

test('removing a topic permission with no exchange says that the others go too', async () => {
  const { api, start, press, row, dialog } = await openConsole();
  await api.put('topic-permissions/%2F/guest', { exchange: '', write: '^nameless', read: '' });
  await start('/users/guest');
  await press('Remove', row('^nameless'));
  await expectText(dialog, 'All its topic permissions in that vhost are lost');
});

test('a form starts on the chosen vhost, and is not offered where that is closed to the user', async () => {
  const { api, start, open, sees, main, press, dialog } = await openConsole();
  await api.put('vhosts/shop');
  await api.put('queues/shop/work', { durable: true });
  await api.delete('permissions/shop/guest');
  await start('/queues?vhost=shop');
  await sees('1 in all');
  expect(await main.locator('[aria-haspopup]').count()).toBe(0);
  await open('/users/guest?vhost=shop');
  await press('Grant', main.getByRole('region', { name: 'Permissions', exact: true }));
  expect(await dialog.getByLabel('Vhost').inputValue()).toBe('shop');
});

test('a user with no vhost is told to ask for one', async () => {
  const { api, start, follow, sees } = await openConsole();
  await api.put('users/new', { password: 'secret', tags: 'management' });
  await start('/', 'new', 'secret');
  await sees('Ask an administrator');
  await follow('Queues');
  await sees(/0 in all.*Ask an administrator/s);
});

test('a shovel shows that it has parked a message, and sends it on', async () => {
  const { api, start, act, row, isTold } = await openConsole();
  await api.put('queues/%2F/a', { durable: true });
  await api.put('queues/%2F/b', { durable: true });
  const message = { routing_key: 'a', payload: 'x', payload_encoding: 'string', properties: {} };
  await api.post('exchanges/%2F/amq.default/publish', message);
  await api.put('parameters/shovel/%2F/out', {
    value: { 'src-uri': 'amqp://', 'src-queue': 'a', 'dest-uri': 'amqp://', 'dest-exchange': 'amq.fanout' },
  });
  await start('/shovels');
  await expectText(row('out'), /parked.*no queue of the destination/s);
  await act('Redrive', { 'Only to this queue': 'b' }, row('out'));
  await isTold('Forwarded 1 parked message');
  expect(await api.get('queues/%2F/b')).toMatchObject({ messages: 1 });
});

test('a shovel is added, tells why it is down, and is restarted and deleted', async () => {
  const { api, start, act, row, page, isTold, sees } = await openConsole();
  const far = await testBroker();
  await start('/shovels');
  await act('Add a shovel', {
    Name: 'out',
    'Source name': MARKUP,
    'Destination name': 'there',
    'Destination URI': `amqp://ada@127.0.0.1:${far.amqpPort}`,
    'Destination password': 'hush/hush',
    'More settings': 'reconnect-delay=0',
  });
  await expectText(row('out'), /terminated.*403 ACCESS_REFUSED/s);
  expect(await page.content()).not.toContain('hush');
  await apiAs(far).put('users/ada', { password: 'hush/hush' });
  await apiAs(far).put('permissions/%2F/ada', ALL);
  await act('Restart', {}, row('out'));
  await expectText(row('out'), 'running');
  await act('Delete', {}, row('out'));
  await isTold('Deleted');
  await sees('There is no shovel');
  expect(await api.get('shovels')).toEqual([]);
});
