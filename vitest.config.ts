import { defineConfig } from 'vitest/config';

const timeouts = { testTimeout: 60_000, hookTimeout: 120_000 };

const conformance = {
  ...timeouts,
  include: ['conformance/**/*.test.ts'],
  // The files keep no state in the process, and starting a worker for each would double the run time.
  isolate: false,
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...timeouts, name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/system/**'] } },
      { test: { ...conformance, name: 'conformance', globalSetup: 'conformance/support/setup.ts' } },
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
