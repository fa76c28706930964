import { describe, expect } from 'vitest';
import { broker } from './support/broker.ts';
import { connectionError, HUNG_UP, QUIET } from './support/errors.ts';
import { encodeEntries } from './support/tables.ts';
import { test } from './support/test.ts';

const RESPONSES = {
  PLAIN: (user, password) => `\0${user}\0${password}`,
  AMQPLAIN: (user, password) => encodeEntries({ LOGIN: user, PASSWORD: password }),
};

// Concurrent, because a broker may take its time over a failed login.
describe.concurrent.for(Object.keys(RESPONSES))('%s', (mechanism) => {
  const login = (user, password) => ({ mechanism, response: RESPONSES[mechanism](user, password) });
  const refused = connectionError(
    403,
    `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`,
    'none',
  );

  test('logs in with the right password', async ({ openRaw }) => {
    const raw = await openRaw(login(broker.user, broker.password));
    expect(await raw.roundTrip()).toMatchObject(QUIET);
  });

  test('a wrong password gets 403 if the client announced authentication_failure_close', async ({ dial }) => {
    const connection = dial();
    await connection.sendLogin(login(broker.user, 'wrong'));
    expect(await connection.control.error()).toEqual(refused);
  });

  test('an unknown user gets the same answer', async ({ dial }) => {
    const connection = dial();
    await connection.sendLogin(login('no-such-user', 'wrong'));
    expect(await connection.control.error()).toEqual(refused);
  });

  test('a wrong password gets only a hang-up otherwise', async ({ dial }) => {
    const connection = dial();
    await connection.sendLogin({ ...login(broker.user, 'wrong'), properties: {} });
    expect(await connection.next()).toEqual(HUNG_UP);
  });
});
