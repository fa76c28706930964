import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { HUNG_UP, QUIET } from './support/errors.ts';
import { heartbeatFrame } from './support/frames.ts';
import { test } from './support/test.ts';

const HEARTBEAT_MS = 2000;
const tune = { heartbeat: HEARTBEAT_MS / 1000 };

/** Does something several times per heartbeat, for longer than a silent client would be kept. */
async function keepDoing(action) {
  const end = performance.now() + 4 * HEARTBEAT_MS;
  while (performance.now() < end) {
    action();
    await sleep(HEARTBEAT_MS / 8);
  }
}

// Time itself is under test here. The upper bounds are loose, for busy machines.
describe.concurrent('timeouts', () => {
  test('a socket that never speaks is dropped after 10 s', async ({ dial }) => {
    const began = performance.now();
    expect(await dial().next()).toEqual(HUNG_UP);
    expect(performance.now() - began).toBeGreaterThan(9000);
    expect(performance.now() - began).toBeLessThan(15_000);
  });

  test('a silent client loses its socket after two to three heartbeats, with no close method', async ({
    openRaw,
  }) => {
    const began = performance.now();
    const raw = await openRaw({ tune });
    expect(await raw.next()).toEqual(HUNG_UP);
    expect(performance.now() - began).toBeGreaterThanOrEqual(2 * HEARTBEAT_MS);
    expect(performance.now() - began).toBeLessThan(6 * HEARTBEAT_MS);
  });

  test('heartbeats keep an idle connection, and the broker sends two per interval', async ({ openRaw }) => {
    const raw = await openRaw({ tune });
    await keepDoing(() => raw.connection.write(heartbeatFrame()));
    expect(await raw.roundTrip()).toMatchObject(QUIET);

    const times = raw.connection.heartbeats;
    const gaps = times.slice(1).map((time, index) => time - times[index]);
    const median = gaps.sort((a, b) => a - b)[gaps.length >> 1];
    expect(median).toBeGreaterThan(0.25 * HEARTBEAT_MS);
    expect(median).toBeLessThan(0.85 * HEARTBEAT_MS);
  });

  test('other traffic counts as a heartbeat', async ({ openRaw, names }) => {
    const raw = await openRaw({ tune });
    const routingKey = names.queue();
    await keepDoing(() => raw.publish({ routingKey }));
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('with heartbeat 0 none is sent, and silence outlasts the handshake timeout', async ({ openRaw }) => {
    const raw = await openRaw({ tune: { heartbeat: 0 } });
    await sleep(11_000);
    expect(await raw.roundTrip()).toMatchObject(QUIET);
    expect(raw.connection.heartbeats).toEqual([]);
  });
});
