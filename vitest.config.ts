import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const timeouts = { testTimeout: 60_000, hookTimeout: 120_000 };

// Starting a process for each file, and loading and warming up the broker in it, would cost more than most files do.
// So a test has to undo what it changes in its process.
const shared = { ...timeouts, isolate: false };

// Most tests wait for timers, syncs and child processes, so one worker for each core would leave cores idle.
// Vitest wants projects with another number of workers in a group of their own.
const overlapped = { ...shared, maxWorkers: availableParallelism() + 2, sequence: { groupOrder: 1 } };

const conformance = { ...shared, include: ['conformance/**/*.test.ts'] };

export default defineConfig({
  test: {
    projects: [
      { test: { ...overlapped, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**'] } },
      {
        test: {
          ...conformance,
          ...overlapped,
          name: 'conformance',
          globalSetup: 'conformance/support/setup.ts',
        },
      },
      ...[3, 4].map((series) => ({
        test: {
          ...conformance,
          name: `conformance-rabbitmq-${series}`,
          globalSetup: 'conformance/support/setup-rabbitmq.ts',
        },
      })),
      {
        test: {
          ...conformance,
          name: 'conformance-cluster',
          globalSetup: 'conformance/support/setup-cluster.ts',
        },
      },
      { test: { ...timeouts, name: 'system', include: ['test/system/**/*.test.ts'] } },
    ],
  },
});
