import { expect } from 'vitest';
import { bodyFrame, headerFrame, methodFrame } from './support/frames.ts';
import { unique } from './support/names.ts';
import { test } from './support/test.ts';

/** In one write, so that the broker could answer them all with one ack. */
function publishTogether(raw, publishes: object[]) {
  const frames = publishes.flatMap((fields, index) => [
    methodFrame(raw.id, 'basic.publish', fields),
    headerFrame(raw.id, 1, { deliveryMode: 2 }),
    bodyFrame(raw.id, Buffer.from(`${index + 1}`)),
  ]);
  raw.connection.write(...frames);
}

async function nextAnswer(raw) {
  const { method, body, deliveryTag, multiple } = await raw.next();
  expect(['basic.return', 'basic.ack']).toContain(method);
  return method === 'basic.return' ? `return ${body}` : `ack ${multiple ? 'up to ' : ''}${deliveryTag}`;
}

test('each unroutable message is confirmed by itself, straight after its return', async ({ raw }) => {
  const routingKey = unique('nowhere');
  await raw.call('confirm.select');
  publishTogether(
    raw,
    [false, false, true, true, false].map((mandatory) => ({ routingKey, mandatory })),
  );
  for (const answer of ['ack 1', 'ack 2', 'return 3', 'ack 3', 'return 4', 'ack 4', 'ack 5'])
    expect(await nextAnswer(raw)).toBe(answer);
});

test('that holds between messages that wait for the disk', async ({ client, raw }) => {
  const routed = { routingKey: await client.queue({}, { durable: true }) };
  const returned = { routingKey: unique('nowhere'), mandatory: true };
  await raw.call('confirm.select');
  publishTogether(raw, [routed, routed, returned, routed, returned]);
  const answers: string[] = [];
  while (!/^ack.* 5$/.test(answers.at(-1) ?? '')) answers.push(await nextAnswer(raw));
  expect(answers.join()).toMatch(/return 3,ack 3,.*return 5,ack 5$/);
});

test.for([
  ['exchange.declare', { exchange: 'amq.direct', passive: true }],
  ['exchange.declare', { exchange: unique('missing'), passive: true }],
  ['channel.close', { code: 200 }],
] as const)('a return is not overtaken by the answer to %s', async ([method, fields], { client, raw }) => {
  const routingKey = await client.queue({}, { durable: true });
  await raw.call('confirm.select');
  publishTogether(raw, [{ routingKey }, { routingKey: unique('nowhere'), mandatory: true }]);
  raw.send(method, fields);
  let answer = await raw.next();
  while (answer.method === 'basic.ack') answer = await raw.next();
  expect(answer).toMatchObject({ method: 'basic.return', body: '2' });
});
