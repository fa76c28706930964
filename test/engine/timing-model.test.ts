import fc from 'fast-check';
import { expect, test } from 'vitest';
import { temporaryFolder, until } from '../support/broker.js';
import { QueueRig } from './queue-rig.js';

const SEED = Number(process.env.MODEL_SEED ?? 1);
const RUNS = Number(process.env.MODEL_RUNS ?? 12);

const span = fc.constantFrom(50, 5000, 100_000, 1e7);
const steps = fc.array(
  fc.oneof(
    {
      weight: 3,
      arbitrary: fc.record({
        kind: fc.constant('publish'),
        amount: fc.oneof(fc.integer({ min: 1, max: 5 }), fc.integer({ min: 1, max: 1500 })),
        size: fc.constantFrom(20, 2000),
        spread: fc.oneof(fc.constant(1), span),
        least: span,
        isMixed: fc.boolean(),
      }),
    },
    {
      weight: 3,
      arbitrary: fc.record({ kind: fc.constant('pass'), span, part: fc.integer({ min: 1, max: 12 }) }),
    },
    { weight: 1, arbitrary: fc.record({ kind: fc.constant('restart'), isCrash: fc.boolean() }) },
  ),
  { minLength: 8, maxLength: 20 },
);

/** All kinds of timed message come out of `target`, by time and then by arrival. */
const KINDS = {
  'delayed messages': {
    args: {},
    target: 'main',
    timed: (ms) => ({ headers: { 'x-deliver-after': ms } }),
    isDue: (due, now) => due < now,
  },
  'messages with dates and waits, across steps of the wall clock,': {
    args: {},
    target: 'main',
    hasDates: true,
    timed: (ms, date) => ({ headers: date ? { 'x-deliver-at': date } : { 'x-deliver-after': ms } }),
    isDue: (due, now) => due < now,
  },
  'messages that expire': {
    args: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' },
    target: 'dead',
    timed: (ms) => ({ expiration: ms }),
    isDue: (due, now) => due <= now,
  },
};

async function compare(rig, { args, target, timed, isDue, hasDates = false }, steps) {
  let waiting = [];
  let published = 0;
  const start = async () => {
    await rig.start();
    rig.declare('dead');
    rig.declare('main', args);
  };
  const actions = {
    publish({ amount, size, spread, least, isMixed }) {
      for (let left = amount; left > 0; left--) {
        const number = published++;
        const ms = least + ((number * 2_654_435_761) % spread);
        const isPersistent = !isMixed || number % 3 > 0;
        const date = hasDates && number % 4 > 0 ? rig.now + rig.stepped + ms : undefined;
        rig.publish(['main'], { number, size, isPersistent, ...timed(ms, date) });
        waiting.push({ number, due: rig.now + ms, isPersistent, date });
      }
    },
    async pass({ span, part }) {
      rig.now += Math.ceil((span * part) / 10);
      if (hasDates && part < 7) rig.stepped += part % 2 ? span : -Math.min(span, rig.now / 100) | 0;
      for (const each of waiting) if (each.date) each.due = each.date - rig.stepped;
      rig.vhost.engine.context.clock.now();
      await rig.rest();
      const due = waiting.filter(({ due }) => isDue(due, rig.now)).sort((a, b) => a.due - b.due);
      waiting = waiting.filter(({ due }) => !isDue(due, rig.now));
      rig.queue('main').dispatcher.schedule();
      rig.queue('main').delays?.timetable.wake();
      await until(() => rig.queue(target).ready.count >= due.length);
      await rig.rest();
      const taken = rig.get(target, 1e9);
      const dueOf = new Map(due.map((each) => [each.number, each.due]));
      // Messages that expire in the same millisecond have no order among them.
      const key = ({ number }) => (target === 'dead' ? dueOf.get(number) : number);
      expect(taken.map(key)).toEqual(due.map(key));
      for (const { ref } of taken) ref.settle('ack');
    },
    async restart({ isCrash }) {
      await rig.stop(isCrash);
      expect(rig.budget.used).toBe(0);
      waiting = waiting.filter(({ isPersistent }) => isPersistent);
      await start();
    },
  };
  await start();
  for (const step of [...steps, { kind: 'pass', span: 1e8, part: 10 }]) {
    await actions[step.kind](step);
    await rig.rest();
    expect(rig.queue('main').waitingCount).toBe(waiting.length);
  }
  expect(rig.vhost.engine.storedBytes).toBe(0);
}

test.each(Object.entries(KINDS))(
  '%s leave on time and in order, through spills, restarts and crashes',
  { timeout: RUNS * 10_000 },
  async (_, kind) => {
    const property = fc.asyncProperty(steps, async (steps) => {
      const rig = new QueueRig(await temporaryFolder(), 1024 * 1024);
      await compare(rig, kind, steps).finally(() => rig.stop(false));
    });
    await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
  },
);
