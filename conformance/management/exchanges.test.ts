import { describe, expect } from 'vitest';
import { A_NUMBER, badRequest, CREATED, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

const MESSAGE = { routing_key: 'q', payload: 'héllo', payload_encoding: 'string', properties: {} };

test('PUT is 201 and then 204; DELETE is 204 and then 404', async ({ api, vhost }) => {
  const path = `/exchanges/${vhost}/x`;
  const fields = {
    type: 'topic',
    durable: true,
    auto_delete: true,
    internal: true,
    arguments: { 'alternate-exchange': 'spare' },
  };
  expect(await api.answer('PUT', path, fields)).toEqual(CREATED);
  expect(await api.answer('PUT', path, fields)).toEqual(NO_CONTENT);
  expect(await api.get(path)).toMatchObject({ name: 'x', vhost, ...fields });
  expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
  expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
  expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
});

test('the default is a transient direct exchange', async ({ api, vhost }) => {
  await api.put(`/exchanges/${vhost}/x`, {});
  expect(await api.get(`/exchanges/${vhost}/x`)).toMatchObject({
    type: 'direct',
    durable: false,
    auto_delete: false,
    internal: false,
    arguments: {},
  });
});

test('an inequivalent declare, an unknown type and a missing vhost are refused', async ({ api, vhost }) => {
  const put = (path, type) => api.answer('PUT', `/exchanges/${path}`, { type });
  await put(`${vhost}/x`, 'direct');
  expect(await put(`${vhost}/x`, 'fanout')).toEqual(badRequest("inequivalent arg 'type'"));
  expect(await put(`${vhost}/y`, 'nonsense')).toEqual(badRequest("exchange type 'nonsense'"));
  expect(await put(`${vhost}-missing/x`, 'direct')).toMatchObject({ status: 404 });
});

test('names that start with amq. are reserved', async ({ api, vhost }) => {
  expect(await api.status('PUT', `/exchanges/${vhost}/amq.mine`, {})).toBe(401);
  expect(await api.status('DELETE', `/exchanges/${vhost}/amq.direct`)).toBe(401);
});

test('the default exchange is amq.default in paths and empty in bodies', async ({ api, vhost }) => {
  expect(await api.get(`/exchanges/${vhost}/amq.default`)).toMatchObject({
    name: '',
    type: 'direct',
    durable: true,
  });
  expect(await api.names(`/exchanges/${vhost}`)).toEqual(
    expect.arrayContaining(['', 'amq.direct', 'amq.fanout', 'amq.headers', 'amq.match', 'amq.topic']),
  );
});

test('if-unused keeps an exchange that has a binding', async ({ api, vhost, client }) => {
  const exchange = await client.exchange('fanout');
  const queue = await client.boundQueue(exchange);
  const path = `/exchanges/${vhost}/${exchange}?if-unused=true`;
  expect(await api.answer('DELETE', path)).toEqual(badRequest('in use'));
  await client.channel.deleteQueue(queue);
  expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
});

test('it counts messages in and out', async ({ api, vhost, client }) => {
  await client.boundQueue('amq.direct', 'k');
  for (const key of ['k', 'k', 'nowhere']) await client.publish('amq.direct', key, 'body');
  await eventually(() => api.get(`/exchanges/${vhost}/amq.direct`)).toMatchObject({
    message_stats: { publish_in: 3, publish_out: 2, publish_in_details: { rate: A_NUMBER } },
  });
});

describe('publish', () => {
  test('says whether the message was routed', async ({ api, tenant, vhost, client }) => {
    const publish = () => api.answer('POST', `/exchanges/${vhost}/amq.default/publish`, MESSAGE);
    expect(await publish()).toEqual({ status: 200, body: { routed: false } });
    await tenant.declare('q');
    expect(await publish()).toEqual({ status: 200, body: { routed: true } });
    expect(await client.drain('q')).toEqual(['héllo']);
  });

  test('carries a base64 payload and snake_case properties', async ({ api, tenant, vhost, client }) => {
    await tenant.declare('q');
    const headers = { text: 'a', whole: 7, part: 1.5, flag: true, list: [1, 'b'], table: { c: 2 } };
    await api.post(`/exchanges/${vhost}/amq.default/publish`, {
      ...MESSAGE,
      payload: '/wAB',
      payload_encoding: 'base64',
      properties: {
        content_type: 'a/b',
        delivery_mode: 2,
        correlation_id: 'c',
        timestamp: 1700000000,
        headers,
      },
    });
    const { content, properties } = await client.take('q');
    expect([...content]).toEqual([255, 0, 1]);
    expect(properties).toMatchObject({
      contentType: 'a/b',
      deliveryMode: 2,
      correlationId: 'c',
      timestamp: 1700000000,
      headers,
    });
  });

  test.for(Object.keys(MESSAGE))('needs %s', async (field, { api, vhost }) => {
    const message = { ...MESSAGE, [field]: undefined };
    expect(await api.answer('POST', `/exchanges/${vhost}/amq.direct/publish`, message)).toEqual(badRequest());
  });

  test('refuses a missing exchange, an unknown encoding and a false user_id', async ({ api, vhost }) => {
    const publish = (exchange, fields) =>
      api.answer('POST', `/exchanges/${vhost}/${exchange}/publish`, { ...MESSAGE, ...fields });
    const missing = badRequest("no exchange 'missing'");
    const notFound = { status: 404, body: { error: 'not_found', reason: 'exchange_not_found' } };
    expect
      .soft(await publish('missing', {}))
      .toEqual(differs({ leveret: missing, rabbitmq3: missing, rabbitmq4: notFound }));
    expect(await publish('amq.direct', { payload_encoding: 'morse' })).toEqual(badRequest());
    expect(await publish('amq.direct', { properties: { user_id: 'bob' } })).toEqual(badRequest('user_id'));
  });
});
