import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { test } from './support/test.ts';

test('after close-ok, the broker lets the client close the socket', async ({ raw }) => {
  const { connection } = raw;
  await connection.control.call('connection.close', { code: 200 });
  await sleep(200);
  expect(connection.closed).toBe(false);
});
