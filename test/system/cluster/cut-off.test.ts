import { expect, test } from 'vitest';
import { openChannel, until } from '../../support/broker.js';
import { ALL, apiAs } from '../../support/http.js';
import { lineTo } from './etcd-rig.js';
import { nodesInProcess, settled } from './nodes-in-process.js';

test('a node that has lost etcd alone is out of service, and takes no login that was revoked meanwhile', async () => {
  const { etcd, nodes, add } = await nodesInProcess(['a', 'b']);
  const line = await lineTo(etcd);
  const c = await add('c', { etcd: [line.url] });
  await settled(nodes.a, 3);
  await nodes.a.api.put('users/ada', { password: 'leaked', tags: 'administrator' });
  await nodes.a.api.put('permissions/%2F/ada', ALL);
  const asAda = { url: c.url.replace('guest:guest', 'ada:leaked') };
  const backup = async () => (await apiAs(c, 'ada:leaked').call('GET', 'backup')).status;
  const health = async () => (await fetch(`${c.httpUrl}/healthz`)).status;

  line.cut();
  await until(async () => (await health()) === 503);
  await openChannel(asAda);
  await nodes.a.api.put('users/ada', { password: 'new', tags: 'administrator' });
  await until(async () => (await apiAs(c, 'ada:leaked').call('GET', 'whoami')).status === 503);
  expect(await backup()).toBe(503);
  await expect(openChannel(asAda)).rejects.toThrow('missed a change of users');

  line.isCut = false;
  await until(async () => (await health()) === 200);
  expect(await backup()).toBe(401);
});
