import { expect, test } from 'vitest';
import { runCrashes } from './run.js';

test('kill -9 under mixed traffic breaks no promise', { timeout: 180_000 }, async () => {
  await expect(runCrashes({ seed: 1, kills: 8 })).resolves.toMatch(/^8 kills/);
});
