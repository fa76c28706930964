import { expect, test } from 'vitest';
import { requestReset } from '../../../src/broker/access/administrator-reset.js';
import { temporaryFolder, testBroker, until } from '../../support/broker.js';
import { nodeOptions, testEtcd } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';

test('two administrators cannot delete each other at once, and reset-admin on one node reaches all', async () => {
  const etcd = await testEtcd();
  const options = { ...nodeOptions(etcd, 'b'), dataDir: await temporaryFolder() };
  const nodes = [await testBroker(nodeOptions(etcd, 'a')), await testBroker(options)];
  const canAdminister = (node, login) => async () =>
    (await apiAs(node, login).call('GET', 'users')).status === 200;

  let survivor = 'guest';
  for (const newcomer of ['ada', 'bob', 'cy']) {
    await apiAs(nodes[0], `${survivor}:guest`).put(`users/${newcomer}`, {
      password: 'guest',
      tags: 'administrator',
    });
    await until(canAdminister(nodes[1], `${newcomer}:guest`));
    const answers = await Promise.all([
      apiAs(nodes[0], `${survivor}:guest`).call('DELETE', `users/${newcomer}`),
      apiAs(nodes[1], `${newcomer}:guest`).call('DELETE', `users/${survivor}`),
    ]);
    expect(answers.filter(({ status }) => status === 204)).toHaveLength(1);
    if (answers[1].status === 204) survivor = newcomer;
  }

  await requestReset(options.dataDir, 'rescue', async () => 'secret');
  await nodes[1].close();
  await testBroker(options);
  await until(canAdminister(nodes[0], 'rescue:secret'));
});
