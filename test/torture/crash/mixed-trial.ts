import { audit } from './audit.js';
import { Checker } from './checker/checker.js';
import type { Random } from './random.js';
import { declareTopology } from './topology.js';
import type { Trial } from './trial.js';
import { anyWorkload } from './workload/workloads.js';

/** Confirms, transactions, priorities, dead letters and purges. */
export function mixedTrial(
  workload = anyWorkload,
  changes: Partial<Pick<Trial, 'life' | 'auditChance'>> = {},
): Trial {
  const checker = new Checker();
  return {
    violations: checker.violations,
    get confirmed() {
      return checker.counts.confirmed;
    },
    auditChance: 0.4,
    // Thinning, timed checkpoints and compaction take one to three seconds to begin.
    life: (random: Random) => ({
      confirms: random.scaled(200, 4000),
      ms: random.chance(0.03) ? random.between(1000, 4000) : 0,
    }),
    declare: declareTopology,
    work: (url, random) => workload(url, checker, random),
    restarted: (mayBeHandedOver) => checker.restarted(mayBeHandedOver),
    audit: ({ url }) => audit(url, checker),
    summary() {
      const { confirmed, transactions, purges, deliveries, deadLetters, recovered } = checker.counts;
      const kinds = `${deadLetters} of dead letters, ${recovered} of recovered messages`;
      return `${confirmed} confirms, ${transactions} transactions, ${purges} purges, ${deliveries} deliveries (${kinds})`;
    },
    ...changes,
  };
}
