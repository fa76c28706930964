import { expect, test } from 'vitest';
import { STREAM } from '../../shovels/stream-cases.js';
import { openChannel, testBroker, until } from '../../support/broker.js';
import { nodeOptions, placementOf, testCluster, testEtcd } from '../../support/cluster.js';
import { apiAs } from '../../support/http.js';
import { publishNumbered, range } from '../../support/numbered.js';
import { drain, lineTo, reachesDepth, shovelsOf } from '../../support/shovels.js';

test("a shovel's offset and its parked messages outlast a failover", async () => {
  const [cluster, far] = [await testCluster(), await testBroker()];
  const { leader, others } = await cluster.settled();
  const { channel } = await openChannel(far);
  await channel.assertQueue('a', STREAM);
  await channel.assertQueue('b');
  await channel.bindQueue('b', 'amq.match', '', { kind: 'known' });
  const append = (from, to) =>
    publishNumbered(channel, 'a', range(from, to), (number) => ({
      headers: { kind: number === 7 ? 'new' : 'known' },
    }));
  await shovelsOf(leader).put('s', {
    'src-uri': far.url,
    'src-queue': 'a',
    'src-consumer-args': { 'x-stream-partition': 0 },
    'dest-uri': far.url,
    'dest-exchange': 'amq.match',
  });
  await shovelsOf(leader).reaches('s', { state: 'running' });
  await append(0, 100);
  await shovelsOf(others[0]).reaches('s', { forwarded: 99, parked: 1, pending: 0 });
  // Its answer waits for a commit on every copy, which then has the position too.
  await apiAs(leader).put('queues/%2F/sync', { durable: true });
  await leader.kill();
  await append(100, 200);
  await reachesDepth(channel, 'b', 199);

  await channel.bindQueue('b', 'amq.match', '', { kind: 'new' });
  await until(async () => (await cluster.placement()).leader !== leader.name);
  const { leader: next } = await cluster.placement();
  const follower = others.find(({ name }) => name !== next);
  expect(await shovelsOf(follower).redrive('s')).toEqual({ forwarded: 1, parked: 0 });
  expect(await drain(channel, 'b')).toEqual([...range(0, 7), ...range(8, 200), 7]);
});

test('a planned handover waits for the confirms of a shovel, so that nothing is sent twice', async () => {
  const [etcd, far] = [await testEtcd(), await testBroker()];
  const first = await testBroker({ ...nodeOptions(etcd, 'first'), replicas: 2 });
  const second = await testBroker(nodeOptions(etcd, 'second'));
  await until(async () => (await placementOf(etcd)).inSync.length === 2);
  const [{ channel }, line] = [await openChannel(far), await lineTo(far)];
  const source = () => apiAs(second).get('queues/%2F/a');
  await shovelsOf(first).put('s', { 'src-queue': 'a', 'dest-uri': line.url, 'dest-queue': 'b' });
  await shovelsOf(first).reaches('s', { state: 'running' });
  const here = (await openChannel(first)).channel;
  await publishNumbered(here, 'a', [0], { persistent: true });
  await shovelsOf(first).reaches('s', { forwarded: 1 });
  const release = line.holdAnswers();
  await publishNumbered(here, 'a', [1], { persistent: true });
  await reachesDepth(channel, 'b', 2);
  await apiAs(first).post('cluster/nodes/first/drain');
  await until(
    async () =>
      (await apiAs(first).call('GET', 'queues/%2F/a')).body.consumers !== 1 ||
      (await placementOf(etcd)).leader !== 'first',
  );
  release();
  await until(async () => (await placementOf(etcd)).leader === 'second');
  await expect.poll(source, { timeout: 10_000 }).toMatchObject({ messages: 0, consumers: 1 });
  expect(await drain(channel, 'b')).toEqual([0, 1]);
});

test('a shovel with no user carries a user_id to a vhost that is led elsewhere', async () => {
  const etcd = await testEtcd();
  const first = await testBroker({ ...nodeOptions(etcd, 'first'), replicas: 1 });
  await testBroker(nodeOptions(etcd, 'second'));
  const api = apiAs(first);
  await api.put('vhosts/far');
  await api.delete('permissions/far/guest');
  const value = { 'src-uri': 'amqp://', 'src-queue': 'a', 'dest-uri': 'amqp:///far', 'dest-queue': 'b' };
  await api.post('definitions', { parameters: [{ vhost: '/', component: 'shovel', name: 's', value }] });
  await shovelsOf(first).reaches('s', { state: 'running' });
  expect((await placementOf(etcd, 'far')).leader).toBe('second');
  await publishNumbered((await openChannel(first)).channel, 'a', [1], { userId: 'guest' });
  await shovelsOf(first).reaches('s', { forwarded: 1, parked: 0 });
});
