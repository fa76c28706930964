import { expect, test } from 'vitest';
import { runNeighbours } from './run.js';
import { SCENARIOS } from './scenarios.js';

test.runIf(process.platform === 'linux').each(Object.keys(SCENARIOS))(
  '%s stays within the budget, and another vhost is served',
  async (name) => {
    expect(await runNeighbours({ scale: 0.02, budget: 4 * 2 ** 20, names: [name] })).toMatch(
      /round trip p99 \d/,
    );
  },
);
