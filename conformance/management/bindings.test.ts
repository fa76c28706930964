import { describe, expect } from 'vitest';
import { NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { test } from '../support/managed-test.ts';

describe.for([
  { type: 'queue', letter: 'q' },
  { type: 'exchange', letter: 'e' },
])('to a destination of type $type', ({ type, letter }) => {
  const between = async (api, vhost) => {
    await api.put(`/${type}s/${vhost}/to`);
    return `/bindings/${vhost}/e/amq.direct/${letter}/to`;
  };

  test('POST is 201, with a Location that shows and deletes the binding', async ({ api, vhost }) => {
    const path = await between(api, vhost);
    const { status, headers } = await api.request('POST', path, { routing_key: 'k' });
    expect(status).toBe(201);
    const location = new URL(headers.get('location'), `${api.url}/api${path}`).href;
    expect(location).toBe(`${api.url}/api${path}/k`);

    const binding = {
      vhost,
      source: 'amq.direct',
      destination: 'to',
      destination_type: type,
      routing_key: 'k',
      arguments: {},
      properties_key: 'k',
    };
    expect(await api.status('POST', path, { routing_key: 'k' })).toBe(201);
    expect(await api.get(`${path}/k`)).toEqual(binding);
    expect(await api.get(path)).toEqual([binding]);
    expect(await api.get(`/exchanges/${vhost}/amq.direct/bindings/source`)).toEqual([binding]);
    expect(await api.get(`/bindings/${vhost}`)).toContainEqual(binding);
    expect(await api.answer('DELETE', `${path}/k`)).toEqual(NO_CONTENT);
    expect(await api.answer('DELETE', `${path}/k`)).toEqual(NOT_FOUND);
    expect(await api.answer('GET', `${path}/k`)).toEqual(NOT_FOUND);
  });

  test('properties_key is the form-encoded routing key', async ({ api, vhost }) => {
    const path = await between(api, vhost);
    const keys = { '': '~', 'a.*.#': 'a.%2A.%23', 'a b/é': 'a+b%2F%C3%A9', 'a~b_c-d': 'a%7Eb_c-d' };
    for (const [routing_key, properties_key] of Object.entries(keys)) {
      await api.post(path, { routing_key });
      const [binding] = await api.get(path);
      expect.soft(binding).toMatchObject({ routing_key, properties_key });
      await api.delete(`${path}/${encodeURIComponent(binding.properties_key)}`);
    }
    expect(await api.get(path)).toEqual([]);
  });

  test('arguments add a hash, which tells bindings apart', async ({ api, vhost }) => {
    const path = await between(api, vhost);
    for (const n of [1, 2]) await api.post(path, { routing_key: 'k', arguments: { n } });
    const [first, second] = await api.get(path);
    for (const binding of [first, second]) expect(binding.properties_key).toMatch(/^k~.+/);
    await api.delete(`${path}/${encodeURIComponent(first.properties_key)}`);
    expect(await api.get(path)).toEqual([second]);
  });

  test('a missing source or destination is 404', async ({ api, vhost }) => {
    await between(api, vhost);
    expect(await api.status('POST', `/bindings/${vhost}/e/missing/${letter}/to`, {})).toBe(404);
    expect(await api.status('POST', `/bindings/${vhost}/e/amq.direct/${letter}/missing`, {})).toBe(404);
  });
});

test("a queue's list starts with its binding to the default exchange", async ({ api, vhost, client }) => {
  const queue = await client.boundQueue('amq.topic', 'k');
  const implicit = { source: '', destination: queue, routing_key: queue, properties_key: queue };
  const bindings = [implicit, { source: 'amq.topic', routing_key: 'k' }];
  expect(await api.get(`/queues/${vhost}/${queue}/bindings`)).toMatchObject(bindings);
  expect(await api.get(`/bindings/${vhost}`)).toMatchObject(bindings);
});

test('bindings route messages until they are deleted', async ({ api, tenant, vhost, client }) => {
  await tenant.declare('q');
  await api.post(`/bindings/${vhost}/e/amq.fanout/e/amq.headers`);
  await api.post(`/bindings/${vhost}/e/amq.headers/q/q`, { arguments: { 'x-match': 'all', size: 3 } });
  expect(await api.get(`/exchanges/${vhost}/amq.headers/bindings/destination`)).toMatchObject([
    { source: 'amq.fanout', properties_key: '~' },
  ]);
  await client.publish('amq.fanout', '', 'matches', { headers: { size: 3 } });
  await client.publish('amq.fanout', '', 'differs', { headers: { size: 4 } });
  await api.delete(`/bindings/${vhost}/e/amq.fanout/e/amq.headers/~`);
  await client.publish('amq.fanout', '', 'late', { headers: { size: 3 } });
  expect(await client.drain('q')).toEqual(['matches']);
});

test('a binding with arguments from AMQP is deleted by its properties_key', async ({
  api,
  vhost,
  client,
}) => {
  const queue = await client.boundQueue('amq.headers', '', { 'x-match': 'any', size: 3 });
  const path = `/bindings/${vhost}/e/amq.headers/q/${queue}`;
  const [{ properties_key }] = await api.get(path);
  await api.delete(`${path}/${encodeURIComponent(properties_key)}`);
  expect(await api.get(path)).toEqual([]);
});
