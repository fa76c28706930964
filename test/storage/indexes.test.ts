import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { Heap } from '../../src/base/heap.js';
import { HashIndex, NOT_FOUND } from '../../src/storage/scratch/hash-index.js';
import { LinkedList, LinkedLists } from '../../src/storage/scratch/linked-lists.js';
import { PositionSet } from '../../src/storage/tracks/position-set.js';
import { QueueRig } from '../engine/queue-rig.js';
import { temporaryFolder } from '../support/broker.js';
import { range } from '../support/numbered.js';

const SEEDED = { seed: 1, numRuns: 200 };
const ascending = (a, b) => a - b;

async function tinyVhost() {
  const rig = new QueueRig(await temporaryFolder());
  await rig.start();
  onTestFinished(() => rig.stop(false));
  return rig;
}

test('a position set behaves as a set', () => {
  const toggles = fc.array(fc.nat(1500), { maxLength: 300, size: 'max' });
  const property = fc.property(fc.nat(700), fc.nat(700), toggles, (from, length, toggles) => {
    const set = new PositionSet();
    const model = new Set(range(0, length).map((n) => from + n));
    set.addRange(from, from + length);
    for (const position of toggles) {
      if (model.delete(position)) set.delete(position);
      else if (model.add(position)) set.add(position);
    }
    const listed = [];
    for (let next = set.smallest; next !== Number.POSITIVE_INFINITY; next = set.firstFrom(next + 1))
      listed.push(next);
    expect(listed).toEqual([...model].sort(ascending));
    expect(toggles.map((position) => set.has(position))).toEqual(
      toggles.map((position) => model.has(position)),
    );
    expect(set.size).toBe(model.size);
  });
  fc.assert(property, SEEDED);
});

test('a heap gives its items in order, after changes and removals', () => {
  const plan = fc.array(fc.tuple(fc.nat(50), fc.option(fc.nat(50))), { maxLength: 100, size: 'max' });
  const property = fc.property(plan, (plan) => {
    const heap = new Heap((a, b) => a.key < b.key);
    const items = plan.map(([key, later]) => ({ key, later, heapIndex: 0 }));
    for (const item of items) heap.push(item);
    for (const item of items) {
      if (item.later === null) heap.remove(item);
      else heap.update(Object.assign(item, { key: item.later }));
    }
    const keys = [];
    for (let first = heap.first; first; first = heap.first) {
      keys.push(first.key);
      heap.remove(first);
    }
    expect(keys).toEqual(plan.flatMap(([, later]) => later ?? []).sort(ascending));
  });
  fc.assert(property, SEEDED);
});

test('a hash index finds what it has and nothing else, when it is many times the budget', async () => {
  const rig = await tinyVhost();
  const index = new HashIndex(rig.vhost.engine.stores.spill.scratch);
  const values = range(0, 40_000);
  for (const value of values) {
    index.add(index.hash(`key ${value}`), value);
    if (value % 5000 === 0) await rig.rest();
  }
  for (const value of values) if (value % 3 === 0) index.delete(index.hash(`key ${value}`), value);
  await rig.rest();
  expect(rig.vhost.engine.stores.spill.spilledBytes).toBeGreaterThan(rig.budgetLimit);
  const found = values.map((value) => index.find(index.hash(`key ${value}`), (each) => each === value));
  expect(found).toEqual(values.map((value) => (value % 3 === 0 ? NOT_FOUND : value)));
  index.clear();
  expect(rig.vhost.engine.stores.spill.memoryUsed).toBe(0);
});

test('lines that share pages keep their own order, and give the pages back', async () => {
  const rig = await tinyVhost();
  const lines = new LinkedLists(rig.vhost.engine.stores.spill.scratch);
  const all = range(0, 7).map(() => new LinkedList());
  const values = range(0, 30_000);
  for (const value of values) lines.push(all[value % 7], value);
  await rig.rest();
  for (const [number, line] of all.entries()) {
    const shifted = [];
    while (!line.isEmpty) shifted.push(lines.shift(line));
    expect(shifted).toEqual(values.filter((value) => value % 7 === number));
  }
  expect(rig.vhost.engine.stores.spill.memoryUsed).toBeLessThan(8192);
});
