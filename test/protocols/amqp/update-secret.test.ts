import { expect, test } from 'vitest';
import { testBroker } from '../../support/broker.js';
import { addTenant, apiAs } from '../../support/http.js';
import { range } from '../../support/numbered.js';
import { openAs, pluggedBroker, publish, refusalOfPublish } from '../../support/plugins.js';

/** amqplib leaves the call unanswered when the connection is closed over it. */
const update = ({ connection, closed }, secret) =>
  Promise.race([
    connection.updateSecret(Buffer.from(secret), 'a test'),
    closed.then((error) => Promise.reject(error)),
  ]);

/** A token lists the tags that it gives. */
const tokens = {
  authenticator: {
    byPassword: (_login, token) =>
      `${token}`.startsWith('tags:') ? { tags: `${token}`.slice(5).split(',') } : { refusal: 'bad token' },
  },
  authoriser: {
    vhost: ({ tags }) => (tags.includes('member') ? 'allow' : 'deny'),
    resource: ({ tags }, use) => (use === 'configure' || tags.includes(use) ? 'allow' : 'deny'),
  },
};

test('after a change of password the new one is taken, and the old one closes the connection', async () => {
  const broker = await testBroker();
  await addTenant(broker, 'shop');
  const client = await openAs(broker, 'shop', 'secret', 'shop');
  await apiAs(broker).put('users/shop', { password: 'newer' });
  await update(client, 'newer');
  await publish(client.channel, 'amq.fanout');
  await expect(update(client, 'secret')).rejects.toThrow(/530.*New secret was refused/);
});

test("a new token's rights replace the old one's, for publishers and consumers", async () => {
  const { broker, log } = await pluggedBroker([tokens]);
  const client = await openAs(broker, 'ada', 'tags:member,read');
  const reader = (await client.connection.createChannel()).on('error', () => {});
  await reader.assertQueue('work');
  await reader.consume('work', () => {});
  const readerError = new Promise((resolve) => reader.once('error', resolve));

  await update(client, 'tags:member,write');
  await publish(client.channel, 'amq.fanout');
  expect(await readerError).toMatchObject({ code: 403 });
  await update(client, 'tags:member');
  expect(await refusalOfPublish(client.channel, 'amq.fanout')).toMatch(/403/);
  await expect(update(client, 'tags:none')).rejects.toThrow(/530.*access to vhost/);

  await expect(update(await openAs(broker, 'ada', 'tags:member'), 'forged')).rejects.toThrow(/530/);
  expect(log).toContainEqual(expect.objectContaining({ user: 'ada', reason: 'bad token' }));
  expect(JSON.stringify(log)).not.toContain('forged');
});

test('guesses take turns as logins do, so that most of a burst reaches no authenticator', async () => {
  let asked = 0;
  const byPassword = () => {
    asked++;
    return 'pass';
  };
  const { broker } = await pluggedBroker([{ authenticator: { byPassword } }, tokens]);
  const clients = await Promise.all(range(0, 40).map(() => openAs(broker, 'ada', 'tags:member')));
  asked = 0;
  await Promise.all(
    clients.map((client, index) => expect(update(client, `guess ${index}`)).rejects.toThrow(/530/)),
  );
  expect(asked).toBeLessThan(20);
});
