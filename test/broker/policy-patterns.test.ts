import { expect, onTestFinished, test, vi } from 'vitest';
import { PatternMatcher } from '../../src/base/pattern-matcher.js';
import { testBroker } from '../support/broker.js';
import { addTenant, apiAs } from '../support/http.js';
import { range } from '../support/numbered.js';

const QUEUES = 120;
/** About a millisecond for each name. */
const COSTLY = `^(?:${'a|'.repeat(100)}a)*\\d+$`;

/** The most names that the costly pattern was matched against in one turn of the event loop. */
async function mostMatchesInTurn(work) {
  const spy = vi.spyOn(PatternMatcher.prototype, 'matches');
  let most = 0;
  const count = () => {
    most = Math.max(most, spy.mock.calls.filter(([pattern]) => pattern.cost > 1000).length);
    spy.mockClear();
    turn = setImmediate(count);
  };
  let turn = setImmediate(count);
  onTestFinished(() => clearImmediate(turn));
  await work();
  clearImmediate(turn);
  spy.mockRestore();
  return most;
}

test("a policymaker's costly pattern is matched over many turns, whichever policy changes", async () => {
  const broker = await testBroker();
  const { api } = await addTenant(broker, 'shop', 'policymaker');
  const queues = range(0, QUEUES).map((number) => ({ name: 'a'.repeat(250) + number, durable: true }));
  await apiAs(broker).post('definitions/shop', { queues });
  const put = (name, pattern, priority) =>
    api.put(`policies/shop/${name}`, { pattern, priority, definition: { 'max-length': 5 } });

  const mostMatches = [];
  for (const [change, applied] of [
    [() => Promise.all([put('costly', COSTLY, 1), put('low', '^a', 0)]), 'costly'],
    [() => put('high', 'a', 2), 'high'],
    [() => api.delete('policies/shop/high'), 'costly'],
    [() => put('costly', 'none', 1), 'low'],
  ] as const) {
    mostMatches.push(await mostMatchesInTurn(change));
    expect((await api.get('queues/shop')).map(({ policy }) => policy)).toEqual(queues.map(() => applied));
  }
  expect(mostMatches[0]).toBeGreaterThan(0);
  expect(Math.max(...mostMatches)).toBeLessThan(QUEUES);
});
