import { expect } from 'vitest';
import { broker, differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';

/** RabbitMQ 3 refuses an entry that lacks a flag, and has no settings for vhosts. */
const isRabbitMq3 = broker.product !== 'Leveret' && broker.version.startsWith('3.');

test.skipIf(isRabbitMq3)(
  'a missing durable is true in a file, and false in a declare',
  async ({ api, vhost }) => {
    await api.post(`/definitions/${vhost}`, {
      queues: [{ name: 'a' }],
      exchanges: [{ name: 'a', type: 'topic' }],
    });
    for (const kind of ['queues', 'exchanges']) {
      await api.put(`/${kind}/${vhost}/b`, {});
      expect(await api.get(`/${kind}/${vhost}/a`)).toMatchObject({ durable: true, auto_delete: false });
      expect(await api.get(`/${kind}/${vhost}/b`)).toMatchObject({ durable: false, auto_delete: false });
    }
  },
);

test.skipIf(isRabbitMq3)(
  'a vhost loses the settings that a file lacks, but not its protection',
  async ({ api, vhost }) => {
    const metadata = { description: 'set', default_queue_type: 'quorum', protected_from_deletion: true };
    await api.post('/definitions', { vhosts: [{ name: vhost, metadata }] });
    expect.soft(await api.get(`/vhosts/${vhost}`)).toMatchObject(metadata);
    await api.post('/definitions', { vhosts: [{ name: vhost }] });
    expect
      .soft(await api.get(`/vhosts/${vhost}`))
      .toMatchObject({ description: '', default_queue_type: 'classic' });
    expect.soft(await api.status('DELETE', `/vhosts/${vhost}`)).toBe(412);
    expect(await api.status('DELETE', `/vhosts/${vhost}/deletion/protection`)).toBe(204);
  },
);

test.for([{}, { password_hash: 'AAAA' }])(
  'a user with %j in a file can no longer log in',
  async (given, { api, tenant }) => {
    const user = await tenant.user({ tags: 'management' });
    await api.post('/definitions', { users: [{ name: user.name, tags: 'management', ...given }] });
    expect(await api.as(user).status('GET', '/whoami')).toBeGreaterThanOrEqual(401);
  },
);

test('a binding that lacks an end is left out, or fails the file in RabbitMQ 4', async ({ api, vhost }) => {
  const binding = {
    source: 'amq.topic',
    destination: 'inner',
    destination_type: 'exchange',
    routing_key: '',
  };
  expect(await api.status('POST', `/definitions/${vhost}`, { bindings: [binding] })).toBe(
    differs({ leveret: 200, rabbitmq3: 204, rabbitmq4: 400 }),
  );
});
