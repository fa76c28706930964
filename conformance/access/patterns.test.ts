import { expect } from 'vitest';
import { differs } from '../support/broker.ts';
import { channelError } from '../support/errors.ts';
import { test } from '../support/managed-test.ts';

test.for([
  { pattern: 'ord', allowed: ['ord', 'orders', 'my-orders'], refused: ['other', 'ORD'] },
  { pattern: '^orders$', allowed: ['orders'], refused: ['orders2', 'my-orders'] },
  { pattern: '^(a|b)\\.\\d+$', allowed: ['a.1', 'b.22'], refused: ['c.1', 'ax1'] },
  { pattern: '^(?!private\\.).*', allowed: ['public', 'my.private.q'], refused: ['private.q'] },
  { pattern: '^$', allowed: [], refused: ['q'] },
  { pattern: '', allowed: [], refused: ['q'] },
])('the pattern "$pattern" is a regular expression with no added anchors', async (row, { tenant }) => {
  const { user, raw } = await tenant.openWith({ configure: row.pattern });
  for (const queue of row.allowed)
    expect(await raw.call('queue.declare', { queue })).toMatchObject({ queue });
  for (const queue of row.refused) {
    expect(await raw.refusal('queue.declare', { queue })).toEqual(
      tenant.refused(user, 'configure', 'queue', queue),
    );
  }
});

test('the default exchange is checked as amq.default', async ({ tenant, client }) => {
  await tenant.declare('q');
  const { raw: allowed } = await tenant.openWith({ write: '^amq\\.default$' });
  allowed.publish({ routingKey: 'q' }, 'allowed');
  expect(await allowed.reply('basic.qos')).toMatchObject({ method: 'basic.qos-ok' });

  const { user, raw } = await tenant.openWith({ write: '^(q|)$' });
  raw.publish({ routingKey: 'q' }, 'refused');
  expect(await raw.error()).toEqual(tenant.refused(user, 'write', 'exchange', 'amq.default'));
  await client.waitForCount('q', 1);
  expect(await client.drain('q')).toEqual(['allowed']);
});

test('a server-named queue is checked under its generated name', async ({ tenant }) => {
  const { raw: allowed } = await tenant.openWith({ configure: '^amq\\.gen-' });
  expect((await allowed.call('queue.declare', { exclusive: true })).queue).toMatch(/^amq\.gen-/);

  const { raw } = await tenant.openWith({ configure: '^(q|)$' });
  expect(await raw.refusal('queue.declare', { exclusive: true })).toEqual(
    channelError(
      403,
      `${differs({ leveret: 'configure ', rabbitmq3: '', rabbitmq4: 'configure ' })}access to queue 'amq.gen-…`,
    ),
  );
});
