import { expect } from 'vitest';
import { channelError } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';

test("the login's own name is delivered", async ({ tenant, client }) => {
  await tenant.declare('q');
  const user = await tenant.user();
  await (await tenant.connect(user)).send('q', 'body', { userId: user.name });
  expect((await client.take('q')).properties.userId).toBe(user.name);
});

test.for(['', 'administrator'])('another name is 406 with tags "%s"', async (tags, { tenant, client }) => {
  await tenant.declare('q');
  const user = await tenant.user({ tags });
  const raw = await tenant.openRaw(user);
  raw.publish({ routingKey: 'q' }, 'body', { userId: 'bob' });
  expect(await raw.error()).toEqual(
    channelError(406, `user_id property set to 'bob' but authenticated user was '${user.name}'`),
  );
  expect(await client.count('q')).toBe(0);
});

test('an impersonator may give any name', async ({ tenant, client }) => {
  await tenant.declare('q');
  const impersonator = await tenant.connect(await tenant.user({ tags: 'impersonator' }));
  await impersonator.send('q', 'body', { userId: 'bob' });
  expect((await client.take('q')).properties.userId).toBe('bob');
});
