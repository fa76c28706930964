import type { Violation } from '../../checker/facts.js';
import type { Random } from '../../random.js';
import { anySize } from '../../workload/workloads.js';
import type { Feature } from '../feature.js';
import { Horizon } from '../horizon.js';
import { Ledger } from '../ledger.js';
import { type Letter, sendAll, sendMarker, startSender } from '../sender.js';
import { ackAll, maybeStartWorker } from '../worker.js';

const QUEUES = ['by-header', 'by-argument', 'by-exchange'] as const;
const [BY_HEADER, BY_ARGUMENT, BY_EXCHANGE] = QUEUES;
const EXCHANGE = 'later';
const QUEUE_DELAY = 400;
/** Enough to outgrow the common timer bucket, and so far ahead that it goes to wide buckets, which are later split. */
const BURST = { count: 400, size: 6000, shortest: 2500, longest: 3500 };

interface Facts {
  notBefore: number;
  /** It named a time, not a wait. */
  isExact?: boolean;
}

/** Never early, and in due order. */
export function delays(violations: Violation[]): Feature {
  const horizon = new Horizon();
  let latestDue = 0;

  const ledger = new Ledger<Facts>(violations, ({ facts, confirmedAt, last }, seen) => {
    if (Date.now() < facts.notBefore) return ['early', `came ${facts.notBefore - Date.now()} ms early`];
    // One that arrived after its time fell due on arrival.
    const hasWaited = facts.isExact && confirmedAt !== undefined && confirmedAt < facts.notBefore;
    if (!hasWaited || last?.life === seen.life) return undefined;
    if (facts.notBefore < latestDue) return ['order', `came after one due at ${latestDue}`];
    latestDue = facts.notBefore;
    return undefined;
  });

  const waiting = (queue: string, size: number, wait: number, isExact?: boolean) =>
    ledger.add(queue, size, { notBefore: Date.now() + wait, isExact });

  const byExchange = (size: number, wait: number): Letter<Facts> => ({
    entry: waiting(BY_EXCHANGE, size, wait),
    exchange: EXCHANGE,
    headers: { 'x-delay': wait },
  });

  const byHeader = (
    random: Random,
    size = anySize(random),
    wait = horizon.anyWait(random),
  ): Letter<Facts> => {
    const isExact = random.chance(0.5);
    const entry = waiting(BY_HEADER, size, wait, isExact);
    return {
      entry,
      headers: isExact ? { 'x-deliver-at': entry.facts.notBefore } : { 'x-deliver-after': wait },
    };
  };

  return {
    name: 'delayed',
    ledger,
    async declare(channel) {
      await channel.assertQueue(BY_HEADER);
      await channel.assertQueue(BY_ARGUMENT, { arguments: { 'x-deliver-after': QUEUE_DELAY } });
      await channel.assertQueue(BY_EXCHANGE);
      await channel.assertExchange(EXCHANGE, 'x-delayed-message', {
        arguments: { 'x-delayed-type': 'direct' },
      });
      await channel.bindQueue(BY_EXCHANGE, EXCHANGE, BY_EXCHANGE);
    },
    start({ publishing, consuming }, random) {
      const hasBurst = random.chance(0.15);
      horizon.beginLife(random, hasBurst ? BURST.longest : undefined);
      const burst = Array.from({ length: hasBurst ? BURST.count : 0 }, () =>
        byHeader(random, BURST.size, random.between(BURST.shortest, BURST.longest)),
      );
      return Promise.all([
        sendAll(publishing, ledger, burst),
        ...QUEUES.map((queue) => maybeStartWorker(consuming, ledger, queue, random)),
        startSender(publishing, ledger, random, byHeader),
        startSender(publishing, ledger, random, (own) => ({
          entry: waiting(BY_ARGUMENT, anySize(own), QUEUE_DELAY),
        })),
        startSender(publishing, ledger, random, (own) => byExchange(anySize(own), horizon.anyWait(own))),
      ]);
    },
    restarted() {
      horizon.restarted();
      latestDue = 0;
    },
    async drain(client) {
      await ackAll(client, ledger, ...QUEUES);
      // What the exchange keeps is in no queue's figures.
      await sendMarker(client, ledger, byExchange(10, horizon.outlastingWait));
    },
  };
}
