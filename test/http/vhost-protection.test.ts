import { expect, test } from 'vitest';
import { temporaryFolder, testBroker } from '../support/broker.js';
import { leveret } from '../support/cli.js';
import { apiAs } from '../support/http.js';

const PROTECTION = 'vhosts/shop/deletion/protection';

test('a protected vhost cannot be deleted, also after an edit and a restart, until that is lifted', async () => {
  const dataDir = await temporaryFolder();
  const first = await testBroker({ dataDir });
  for (const method of ['POST', 'DELETE'])
    expect((await apiAs(first).call(method, PROTECTION)).status).toBe(404);
  await apiAs(first).put('vhosts/shop');
  expect((await apiAs(first).call('POST', PROTECTION)).status).toBe(204);
  await apiAs(first).put('vhosts/shop', { description: 'edited' });
  await first.close();

  const api = apiAs(await testBroker({ dataDir }));
  expect(await api.call('DELETE', 'vhosts/shop')).toMatchObject({
    status: 412,
    body: { error: 'precondition_failed', reason: expect.stringContaining('protected from deletion') },
  });
  expect(await api.get('vhosts/shop')).toMatchObject({ protected_from_deletion: true });
  await api.delete(PROTECTION);
  expect(await api.get('vhosts/shop')).toMatchObject({ protected_from_deletion: false });
  await api.delete('vhosts/shop');
});

test('the protection goes through an export and an import', async () => {
  const [source, copy] = [apiAs(await testBroker()), apiAs(await testBroker())];
  await source.post('definitions', {
    vhosts: [{ name: 'shop', metadata: { protected_from_deletion: true } }],
  });
  await copy.post('definitions', await source.get('definitions'));
  expect((await copy.call('DELETE', 'vhosts/shop')).status).toBe(412);
});

test('the command line sets, shows and lifts it', async () => {
  const { httpUrl } = await testBroker();
  const vhosts = (...words) => leveret('vhosts', ...words, '--url', httpUrl);
  expect(await vhosts('protect', '/')).toMatchObject({ code: 0 });
  expect((await vhosts()).stdout).toMatch(/PROTECTED.*\n.* yes/);
  expect(await vhosts('delete', '/')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('unprotect'),
  });
  expect(await vhosts('unprotect', '/')).toMatchObject({ code: 0 });
  expect(await vhosts('delete', '/')).toMatchObject({ code: 0 });
});
