import { execFileSync } from 'node:child_process';
import { readFile, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LEVERET_BIN } from '../../bench/leveret-process.js';
import { temporaryFolder, testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { apiAs } from '../support/http.js';
import { pluggedBroker } from '../support/plugins.js';

const ADMIN = { password: 'secret', tags: 'administrator' };

test.each([
  ['DELETE', 'users/guest', undefined],
  ['POST', 'users/bulk-delete', { users: ['nobody', 'guest'] }],
  ['PUT', 'users/guest', { tags: 'monitoring' }],
  ['PUT', 'users/guest', { password_hash: '' }],
  ['POST', 'definitions', { users: [{ name: 'guest', password: 'guest', tags: '' }] }],
])('%s %s %j is refused while it would leave no administrator', async (...request) => {
  const api = apiAs(await testBroker());
  await api.put('users/by-certificate', { password_hash: '', tags: 'administrator' });
  expect(await api.call(...request)).toMatchObject({
    status: 400,
    text: expect.stringContaining('no administrator who can log in'),
  });
  await api.put('users/ada', ADMIN);
  expect((await api.call(...request)).status).toBe(204);
});

test('one import may replace the administrator', async () => {
  const broker = await testBroker();
  const users = [
    { name: 'guest', password: 'guest', tags: '' },
    { name: 'ada', ...ADMIN },
  ];
  await apiAs(broker).post('definitions', { users });
  await apiAs(broker, 'ada:secret').delete('users/guest');
});

test("a plugin's administrator may delete the last stored one, and its other users do not count", async () => {
  const tags = { root: ['administrator'], app: ['management'] };
  const byPassword = ({ username }) => (username in tags ? { tags: tags[username] } : 'pass');
  const { broker } = await pluggedBroker([{ authenticator: { byPassword } }]);
  await apiAs(broker, 'app:token').get('whoami');
  expect((await apiAs(broker).call('DELETE', 'users/guest')).status).toBe(400);
  await apiAs(broker, 'root:token').delete('users/guest');
});

test('a stored administrator whose password only a plugin knows counts too', async () => {
  const byPassword = ({ username }) => (username === 'ada' ? 'accept' : 'pass');
  const { broker } = await pluggedBroker([{ authenticator: { byPassword } }]);
  await apiAs(broker).put('users/ada', { password_hash: '', tags: 'administrator' });
  const ada = apiAs(broker, 'ada:token');
  await ada.delete('users/guest');
  expect((await ada.call('DELETE', 'users/ada')).status).toBe(400);
});

test('reset-admin lets its user in after the next start, once, whatever the definitions file says', async () => {
  const dataDir = await temporaryFolder();
  const definitions = join(await temporaryFolder(), 'definitions.json');
  await writeFile(
    definitions,
    JSON.stringify({ users: [{ name: 'ada', password: 'lost', tags: 'impersonator' }] }),
  );
  const first = await pluggedBroker([], { dataDir, definitions });
  expect(first.log).toMatchObject([{ msg: expect.stringContaining('reset-admin') }]);

  execFileSync(process.execPath, [LEVERET_BIN, 'reset-admin', 'ada', '--data-dir', dataDir], {
    input: 'found\n',
  });
  const file = join(dataDir, 'reset-admin');
  expect((await stat(file)).mode & 0o77).toBe(0);
  expect(await readFile(file, 'utf8')).not.toContain('found');
  await first.broker.close();

  const second = await testBroker({ dataDir, definitions });
  expect(await apiAs(second, 'ada:found').get('whoami')).toMatchObject({
    tags: ['impersonator', 'administrator'],
  });
  await apiAs(second, 'ada:found').put('users/ada', { password: 'later' });
  await second.close();
  await apiAs(await testBroker({ dataDir }), 'ada:later').get('users');
});

test('reset-admin refuses a folder that no broker has used', async () => {
  expect(await leveret('reset-admin', 'ada', '--data-dir', await temporaryFolder())).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('is not a data folder'),
  });
});
