import { PROTOCOL_HEADER } from '../../../../src/protocols/amqp/codec/frame.js';
import { encodeFrames, type Frame, method } from '../inputs/frames.js';
import { nameFrom } from '../inputs/names.js';
import type { Random } from '../inputs/random.js';
import type { Client } from './client.js';
import type { Plan } from './declarations.js';
import { disorder, interleave } from './disorder.js';
import { anyLogin, handshake } from './handshake.js';
import { anyStep } from './steps.js';

/** One connection whose handshake is odd, out of order, damaged or cut short. */
export async function handshakeCase(random: Random, client: Client): Promise<void> {
  const odd = <T>(name: string, values: T[]) => (random.oneIn(6) ? { [name]: random.pick(values) } : {});
  const frames = handshake(
    { ...anyLogin(random), ...odd('mechanism', ['', 'PLAIN', 'AMQPLAIN', 'EXTERNAL', 'm'.repeat(255)]) },
    {
      ...odd('channelMax', [0, 1, 2048, 65_535]),
      ...odd('frameMax', [0, 8, 4095, 4096, 131_073, 2 ** 32 - 1]),
      ...odd('heartbeat', [1, 65_535]),
    },
    nameFrom(random, ['/']),
  );
  const sent = random.oneIn(2) ? disorder(random, frames) : frames;
  await client.leave(Buffer.concat([PROTOCOL_HEADER, encodeFrames(sent)]));
}

/** One connection that logs in, works on up to three channels with more or less care, and leaves. */
export async function sessionCase(random: Random, client: Client, plan: Plan): Promise<void> {
  const frameMax = random.pick([4096, 131_072]);
  const numbers = [1, 2, 2047].slice(0, 1 + random.below(3));
  const spoilOneIn = random.pick([2, 6, 1000]);

  const stepsOn = (number: number): Frame[] => {
    const view = client.channels.get(number);
    if (!view) return [method(number, 'channel.open')];
    if (client.closedByBroker.has(number) && !random.oneIn(6)) {
      client.closedByBroker.delete(number);
      const answers = random.pick([['close-ok'], ['close-ok'], ['close'], ['close', 'close-ok']]);
      return [...answers, 'open'].map((name) => method(number, `channel.${name}`));
    }
    const step = () => anyStep(random, plan, view, frameMax);
    return [step(), ...random.some(3, step)].flat();
  };
  const batch = (): Frame[] => {
    const frames = interleave(random, numbers.map(stepsOn));
    return random.oneIn(spoilOneIn) ? disorder(random, frames) : frames;
  };

  client.wire.readsSlowly = random.oneIn(8);
  client.wire.write(PROTOCOL_HEADER);
  await client.exchange([
    ...handshake(anyLogin(random), { frameMax }),
    ...numbers.map((number) => method(number, 'channel.open')),
    ...plan.queues.filter(() => random.oneIn(2)).map((queue) => method(1, 'queue.declare', queue)),
    method(1, 'exchange.declare', random.pick(plan.exchanges)),
  ]);
  for (let left = random.below(8); left > 0 && !client.isOver; left--) await client.exchange(batch());
  await client.leave(encodeFrames(batch()));
}
