import { describe, expect } from 'vitest';
import { differs } from './support/broker.ts';
import { HUNG_UP, QUIET } from './support/errors.ts';
import { test } from './support/test.ts';

test('the broker offers 2047 channels, 128 KiB frames and a 60 s heartbeat', async ({ dial }) => {
  const connection = dial();
  await connection.sendLogin();
  expect(await connection.next()).toMatchObject({
    method: 'connection.tune',
    channelMax: 2047,
    frameMax: 131072,
    heartbeat: 60,
  });
});

test.for([{ heartbeat: 0 }, { heartbeat: 600 }, { frameMax: 8192 }, { channelMax: 1 }])(
  'a tune-ok with %j is accepted',
  async (tune, { openRaw }) => {
    const raw = await openRaw({ tune });
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  },
);

test('a frame_max of 4096 is accepted, except by RabbitMQ 4', async ({ dial }) => {
  const connection = dial();
  await connection.sendOpen({ tune: { frameMax: 4096 } });
  const open = { method: 'connection.open-ok' };
  expect(await connection.next()).toMatchObject(
    differs({ leveret: open, rabbitmq3: open, rabbitmq4: HUNG_UP }),
  );
});

test('the highest channel number can be used', async ({ raw }) => {
  const last = await raw.connection.openChannel(2047);
  expect(await last.roundTrip()).toMatchObject({ ...QUIET, channel: 2047 });
});

// Concurrent, because RabbitMQ waits 3 s before it hangs up.
describe.concurrent('a tune-ok out of range gets a hang-up and no close method', () => {
  test.for([
    { channelMax: 2048 },
    { channelMax: 0 },
    { frameMax: 131073 },
    { frameMax: 0 },
    { frameMax: 4095 },
  ])('%j', async (tune, { dial }) => {
    const connection = dial();
    await connection.sendOpen({ tune });
    expect(await connection.next()).toEqual(HUNG_UP);
  });
});
