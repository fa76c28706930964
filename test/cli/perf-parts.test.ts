import { describe, expect, test } from 'vitest';
import { Confirms } from '../../src/cli/perf/confirms.js';
import { parseEndpoint } from '../../src/cli/perf/endpoint.js';
import { Latency, stampOf } from '../../src/cli/perf/latency.js';
import { TOPIC_KEYS, TOPIC_PATTERNS, topicKey, topicPattern } from '../../src/cli/perf/topic-keys.js';

describe('URLs', () => {
  test('have the usual defaults', () => {
    const defaults = { isTls: false, port: 5672, username: 'guest', password: 'guest', vhost: '/' };
    expect(parseEndpoint('amqp://localhost')).toMatchObject(defaults);
  });

  test('are percent-decoded', () => {
    expect(parseEndpoint('amqps://m%40e:p%2Fw@[::1]/a%2Fb')).toEqual({
      isTls: true,
      host: '::1',
      port: 5671,
      username: 'm@e',
      password: 'p/w',
      vhost: 'a/b',
      label: '[::1]:5671',
    });
  });

  test.each(['http://me:123@host', 'amqp://me:123/4@host', 'amqp://me:123%@host', 'me:123@host'])(
    '%s is refused without being quoted',
    (url) => {
      expect(() => parseEndpoint(url)).toThrow(/^the URL must look like \D*$/);
    },
  );
});

test('confirms may come in any order, but only once and only for what was published', () => {
  const confirms = new Confirms(new Latency(1));
  for (let sent = 0; sent < 5; sent++) confirms.expect(0);
  confirms.confirm(3, false, 1);
  expect(() => confirms.confirm(3, false, 1)).toThrow('twice');
  confirms.confirm(4, true, 1);
  expect(confirms.confirmed).toBe(4);
  expect(() => confirms.confirm(1, false, 1)).toThrow('twice');
  expect(() => confirms.confirm(6, true, 1)).toThrow('not published');
});

test('latency is right where stamps wrap, and its maximum is not sampled', () => {
  const wrapsAt = 2 ** 31 / 1000;
  const latency = new Latency(2);
  latency.record(stampOf(wrapsAt - 0.25), stampOf(wrapsAt + 0.25));
  latency.record(stampOf(0), stampOf(9));
  expect(latency.percentiles()).toMatchObject({ p50: expect.closeTo(500, -1), max: 9000, samples: 1 });
});

test('the topic shape has 2,000 distinct patterns and 50,000 distinct keys', () => {
  expect(new Set(Array.from({ length: TOPIC_PATTERNS }, (_, index) => topicPattern(index))).size).toBe(2000);
  expect(new Set(Array.from({ length: TOPIC_KEYS }, (_, index) => topicKey(index))).size).toBe(50_000);
});
