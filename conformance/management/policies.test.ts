import { describe, expect } from 'vitest';
import { badRequest, CREATED, NO_CONTENT, NOT_FOUND } from '../support/answers.ts';
import { test } from '../support/managed-test.ts';

const POLICY = { pattern: '^q', definition: { 'max-length': 5 } };

describe.for(['policies', 'operator-policies'])('%s', (kind) => {
  test('PUT is 201 and then 204; DELETE is 204 and then 404', async ({ api, vhost }) => {
    const path = `/${kind}/${vhost}/p`;
    expect(await api.answer('PUT', path, POLICY)).toEqual(CREATED);
    expect(await api.get(path)).toEqual({ vhost, name: 'p', ...POLICY, priority: 0, 'apply-to': 'all' });
    const changed = { ...POLICY, priority: 3, 'apply-to': 'queues' };
    expect(await api.answer('PUT', path, changed)).toEqual(NO_CONTENT);
    expect(await api.get(`/${kind}/${vhost}`)).toEqual([{ vhost, name: 'p', ...changed }]);
    expect(await api.get(`/${kind}`)).toContainEqual({ vhost, name: 'p', ...changed });
    expect(await api.answer('DELETE', path)).toEqual(NO_CONTENT);
    expect(await api.answer('DELETE', path)).toEqual(NOT_FOUND);
    expect(await api.answer('GET', path)).toEqual(NOT_FOUND);
  });

  test('a bad one is 400', async ({ api, vhost }) => {
    const faults = [
      { pattern: undefined },
      { pattern: '(' },
      { definition: undefined },
      { definition: {} },
      { definition: { nonsense: 1 } },
      { definition: { 'max-length': -1 } },
      { definition: { 'message-ttl': 'soon' } },
      { priority: 'high' },
      { 'apply-to': 'nonsense' },
    ];
    for (const fault of faults) {
      const answer = await api.answer('PUT', `/${kind}/${vhost}/p`, { ...POLICY, ...fault });
      expect.soft(answer, JSON.stringify(fault)).toEqual(badRequest());
    }
    expect(await api.get(`/${kind}/${vhost}`)).toEqual([]);
  });
});

test('an operator policy cannot set dead-lettering', async ({ api, vhost }) => {
  const policy = { ...POLICY, definition: { 'dead-letter-exchange': 'x' } };
  expect(await api.answer('PUT', `/operator-policies/${vhost}/p`, policy)).toEqual(
    badRequest('dead-letter-exchange'),
  );
});
