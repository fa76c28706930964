// Runs the examples of docs/streams.md.
import { expect, test } from 'vitest';
import { openChannel, testBroker, until } from '../support/broker.js';
import { collect } from '../support/deliveries.js';
import { examplesOf } from '../support/examples.js';
import { range } from '../support/numbered.js';

const { names, example } = await examplesOf('docs/streams.md');
const TEXTS = range(0, 20).map((n) => `event ${n}`);

async function withEvents() {
  const { declareEvents, addEvent, replay } = await import(await example('replay.mjs'));
  const broker = await testBroker();
  const { channel } = await openChannel(broker);
  await declareEvents(channel);
  const addAll = (accountOf) => {
    for (const [n, text] of TEXTS.entries()) addEvent(channel, accountOf(n), text);
    return channel.waitForConfirms();
  };
  return { broker, channel, addAll, replay };
}

test('every example is run here', () => {
  expect(names).toEqual(['replay.mjs', 'filter.mjs', 'group.mjs']);
});

test("an account's events are replayed in order", async () => {
  const { channel, addAll, replay } = await withEvents();
  await addAll(() => 'ann');
  const seen = [];
  await replay(channel, (text, _, offset) => seen.push([offset, text]));
  await until(() => seen.length === TEXTS.length);
  expect(seen).toEqual([...TEXTS.entries()]);
});

test('a filter passes only the orders of its regions', async () => {
  const { addOrder, readEurope } = await import(await example('filter.mjs'));
  const { channel } = await openChannel(await testBroker());
  await channel.assertQueue('events', { arguments: { 'x-queue-type': 'stream' } });
  for (const region of ['us', 'eu', 'jp', 'uk']) addOrder(channel, region, `from ${region}`);
  const seen = [];
  await readEurope(channel, (text) => seen.push(text));
  await until(() => seen.includes('from uk'));
  expect(seen).toEqual(['from eu', 'from uk']);
});

test('the members of a group share the events, and park the one that always fails', async () => {
  const { bill } = await import(await example('group.mjs'));
  const { broker, channel, addAll } = await withEvents();
  const charged = [[], []];
  for (const own of charged) {
    const charge = async (text) =>
      text === TEXTS[0] ? Promise.reject(new Error('declined')) : own.push(text);
    await bill((await openChannel(broker)).channel, charge, [5]);
  }
  await channel.assertQueue('events.billing.dead-letter');
  await addAll((n) => `account ${n}`);
  expect(await (await collect(channel, 'events.billing.dead-letter')).first(1)).toEqual([TEXTS[0]]);
  await until(() => charged.flat().length === TEXTS.length - 1);
  expect(charged.flat().sort()).toEqual(TEXTS.slice(1).sort());
  expect(charged.map((own) => own.length > 0)).toEqual([true, true]);
});
