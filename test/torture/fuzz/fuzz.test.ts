import { expect, test } from 'vitest';
import { fuzzConnections } from './connection/fuzz-connections.js';
import { fuzzFrames, fuzzTables, runFuzz } from './run.js';

const SEED = 1;

test.each([
  ['frame streams', fuzzFrames],
  ['tables and properties', fuzzTables],
])('damaged %s are refused or handled, and both happen often', async (_, fuzz) => {
  const { counts } = await fuzz(SEED, 5000);
  expect(counts.accepted).toBeGreaterThan(1200);
  expect(counts.refused).toBeGreaterThan(1200);
});

test('unruly connections harm nothing, and get far enough to matter', async () => {
  const { counts } = await fuzzConnections(SEED, 800);
  expect(counts.handshakes).toBeGreaterThan(700);
  // Timing moves these figures, so each bound is a small part of the usual one.
  expect(counts.delivered).toBeGreaterThan(100);
  for (const what of ['dead-lettered', 'returned', 'confirms', 'commits', 'bystander round trips'])
    expect(counts[what], what).toBeGreaterThan(4);
  for (const code of [403, 404, 406, 501, 502, 503, 504, 505])
    expect(counts[`closed ${code}`], `closed ${code}`).toBeGreaterThan(0);
});

test('a run reports its cases by kind', async () => {
  expect(await runFuzz({ seed: 2, cases: 200 })).toMatch(
    /^fuzz seed 2: no fault in 200 cases: 95 frame streams .+; 95 tables .+; 10 connections /,
  );
});
