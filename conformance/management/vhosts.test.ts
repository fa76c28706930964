import { expect, onTestFinished } from 'vitest';
import { CREATED, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { FULL_RIGHTS } from '../support/api.ts';
import { differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

test('PUT needs no body, and is 201 and then 204; DELETE is 204 and then 404', async ({ api, vhost }) => {
  const path = `/vhosts/${vhost}`;
  expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
  expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
  expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
  expect(await api.answer('PUT', path)).toEqual(CREATED);
  expect(await api.answer('PUT', path)).toEqual(NO_CONTENT);
  expect(await api.get(path)).toMatchObject({ name: vhost, tracing: false });
  await eventually(() => api.names('/vhosts')).toContain(vhost);
});

test('its creator gets full permissions', async ({ api, vhost }) => {
  expect(await api.get(`/vhosts/${vhost}/permissions`)).toEqual([
    { user: api.login.name, vhost, ...FULL_RIGHTS },
  ]);
});

test('it keeps a description and tags', async ({ api, vhost }) => {
  await api.put(`/vhosts/${vhost}`, { description: 'For billing', tags: 'production,eu' });
  const metadata = { description: 'For billing', tags: ['production', 'eu'] };
  expect(await api.get(`/vhosts/${vhost}`)).toMatchObject({ ...metadata, metadata });
});

test('it shows the totals of its queues', async ({ api, vhost, client }) => {
  await client.take(await client.queueWith(['1', '2']));
  await client.queueWith(['3']);
  await eventually(() => api.get(`/vhosts/${vhost}`)).toMatchObject({
    messages: 3,
    messages_ready: 2,
    messages_unacknowledged: 1,
    message_stats: { publish: 3 },
  });
});

test('deleting it removes all that it held', async ({ api, tenant, vhost }) => {
  const user = await tenant.user();
  await api.put(`/queues/${vhost}/q`, { durable: true });
  await tenant.policy('p', '', { 'max-length': 1 });
  await api.put(`/vhost-limits/${vhost}/max-queues`, { value: 5 });
  await api.put(`/topic-permissions/${vhost}/${user.name}`, { exchange: 'amq.topic', write: '', read: '' });
  await api.delete(`/vhosts/${vhost}`);
  await api.put(`/vhosts/${vhost}`);
  for (const kind of ['queues', 'policies', 'vhost-limits'])
    expect(await api.get(`/${kind}/${vhost}`)).toEqual([]);
  expect(await api.get(`/users/${user.name}/permissions`)).toEqual([]);
  expect(await api.get(`/users/${user.name}/topic-permissions`)).toEqual([]);
});

test('a name is percent-encoded in paths', async ({ api, vhost }) => {
  const name = `${vhost}/../a b%é?`;
  const encoded = encodeURIComponent(name);
  await api.put(`/vhosts/${encoded}`);
  onTestFinished(() => api.delete(`/vhosts/${encoded}`));
  await api.put(`/queues/${encoded}/${encoded}`);
  expect(await api.get(`/queues/${encoded}/${encoded}`)).toMatchObject({ name, vhost: name });
});

test('default_queue_type gives a type to queues that name none', async ({ api, vhost }) => {
  await api.delete(`/vhosts/${vhost}`);
  await api.put(`/vhosts/${vhost}`, { default_queue_type: 'quorum' });
  await api.put(`/queues/${vhost}/plain`, { durable: true });
  await api.put(`/queues/${vhost}/typed`, { durable: true, arguments: { 'x-queue-type': 'classic' } });
  expect(await api.status('PUT', `/queues/${vhost}/plain`, { durable: true })).toBe(204);
  expect(await api.get(`/queues/${vhost}`)).toMatchObject([
    { name: 'plain', type: differs({ leveret: 'quorum', rabbitmq3: 'classic', rabbitmq4: 'quorum' }) },
    { name: 'typed', type: 'classic' },
  ]);
});
