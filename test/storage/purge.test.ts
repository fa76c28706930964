import { expect, onTestFinished, test, vi } from 'vitest';
import { PurgeSweeper } from '../../src/storage/tracks/purge-sweeper.js';
import { GUEST_LOGIN, openChannel, temporaryFolder, testBroker, until } from '../support/broker.js';
import { consumeNumbered, publishNumbered, range } from '../support/numbered.js';

/** A purge of so many requeued messages can be stored only once the sweeper has settled them. */
const REQUEUED = 3000;

function overHttp(broker, method, path, body?) {
  const headers = { ...GUEST_LOGIN, 'content-type': 'application/json' };
  return fetch(`${broker.httpUrl}/api/queues/%2F/${path}`, { method, headers, body: JSON.stringify(body) });
}

test.each([
  ['queue.purge', (_broker, channel) => channel.purgeQueue('large')],
  ['DELETE contents', (broker) => overHttp(broker, 'DELETE', 'large/contents')],
  ['the purge action', (broker) => overHttp(broker, 'POST', 'large/actions', { action: 'purge' })],
])('%s is answered once the purge is stored, and keeps no other client waiting', async (_name, purge) => {
  const broker = await testBroker({ dataDir: await temporaryFolder() });
  const { channel } = await openChannel(broker);
  await channel.assertQueue('large');
  await publishNumbered(channel, 'large', range(0, REQUEUED), { persistent: true });
  await consumeNumbered(channel, 'large', REQUEUED, () => false);
  await channel.recover();

  const sweep = vi.spyOn(PurgeSweeper.prototype, 'sweep').mockImplementation(() => {});
  onTestFinished(() => sweep.mockRestore());
  let isAnswered = false;
  const answer = purge(broker, channel).then(() => (isAnswered = true));
  await until(() => sweep.mock.contexts.length > 0);

  expect((await overHttp(broker, 'PUT', 'other', { durable: true })).status).toBe(201);
  const other = await openChannel(broker);
  await publishNumbered(other.channel, 'other', [0], { persistent: true });
  await other.channel.close();
  expect(isAnswered).toBe(false);

  const [sweeper] = sweep.mock.contexts;
  sweep.mockRestore();
  sweeper.sweep();
  await answer;
});
