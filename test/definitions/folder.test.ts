import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { folderWith } from '../support/definitions.js';
import { apiAs } from '../support/http.js';

const vhost = 'shop';
const cap = (limit) => [{ vhost, name: 'cap', pattern: '', definition: { 'max-length': limit } }];
const FILES = {
  '9-größe': {
    vhosts: [{ name: vhost }],
    users: [{ name: 'ada', password: 'secret', tags: 'administrator' }],
    policies: cap(2),
    queues: [{ vhost, name: 'later' }],
  },
  '10-first.json': {
    vhosts: [{ name: vhost, metadata: { default_queue_type: 'quorum' } }],
    policies: cap(1),
    queues: [{ vhost, name: 'earlier' }],
    bindings: [{ vhost, source: 'amq.topic', destination: 'later', destination_type: 'queue' }],
  },
  '.9-größe.swp': 'not JSON',
};
const IMPORTED = {
  policies: cap(2),
  queues: [{ name: 'earlier', arguments: { 'x-queue-type': 'quorum' } }, { name: 'later' }],
  bindings: [{ destination: 'later' }],
};

test('a start takes the files of a folder in the order of their names, also through links', async () => {
  const mounted = await folderWith({});
  await symlink(await folderWith(FILES), join(mounted, '..data'));
  for (const name of Object.keys(FILES)) await symlink(join('..data', name), join(mounted, name));
  const api = apiAs(await testBroker({ definitions: mounted }), 'ada:secret');
  expect(await api.get('definitions')).toMatchObject({ ...IMPORTED, users: [{ name: 'ada' }] });
  expect(await api.get('queues/shop/later')).toMatchObject({ type: 'classic' });
});

test('a start names the file that is wrong, and a folder within the folder', async () => {
  const definitions = await folderWith({ ...FILES, 'z.json': '{' });
  await expect(testBroker({ definitions })).rejects.toThrow(/: z.json: not valid JSON/);
  await mkdir(join(definitions, 'more'));
  await expect(testBroker({ definitions })).rejects.toThrow('more is not a file');
});

test('the command line imports a folder, or nothing of it if one file is bad', async () => {
  const broker = await testBroker();
  const load = async (files, ...more) =>
    leveret('definitions', 'import', await folderWith(files), '--url', broker.httpUrl, ...more);
  expect((await load({ ...FILES, 'zß.json': { queues: [{}] } })).stderr).toContain(
    'zß.json: queues[0]: name: is missing',
  );
  expect((await load({ ...FILES, z: { queues: [{ vhost: '/' }] } }, '--vhost', '/')).stderr).toContain(
    '2 vhosts',
  );
  expect((await load({})).stderr).toContain('has no files');
  expect(await apiAs(broker).get('vhosts')).toHaveLength(1);

  expect(await load(FILES)).toMatchObject({ code: 0, stdout: 'Imported the definitions.\n' });
  expect(await apiAs(broker).get('definitions')).toMatchObject(IMPORTED);
});
