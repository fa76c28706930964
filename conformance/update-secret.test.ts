import { expect } from 'vitest';
import { broker, differs } from './support/broker.ts';
import { QUIET } from './support/errors.ts';
import { test } from './support/test.ts';

test("the user's password is taken as the new secret, and the connection goes on", async ({ raw }) => {
  await raw.connection.control.call('connection.update-secret', { secret: broker.password, reason: 'test' });
  expect(await raw.roundTrip()).toMatchObject(QUIET);
});

test('a wrong secret closes the connection, except on RabbitMQ, which checks only tokens', async ({
  raw,
}) => {
  const reply = await raw.connection.control.reply('connection.update-secret', {
    secret: 'wrong',
    reason: 'test',
  });
  expect(reply).toMatchObject(
    differs<object>({
      leveret: { method: 'connection.close', code: 530, classId: 10, methodId: 70 },
      rabbitmq: { method: 'connection.update-secret-ok' },
    }),
  );
});
