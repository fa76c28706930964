import { nameFrom, QUEUES, REPLY_TO } from './names.js';
import type { Random } from './random.js';
import { prefixed, shortString } from './tables.js';

const ODD_EXPIRATIONS = ['', '-0', '+1', '-1', '1e3', ' 1', '315360000000', '315360000001', '9'.repeat(255)];

/** The flags and properties of a content header. */
export function anyProperties(random: Random, headers: Buffer | undefined): Buffer {
  const sometimes = (oneIn: number, make: () => Buffer) => (random.oneIn(oneIn) ? make() : undefined);
  const anyText = () => sometimes(8, () => shortString(nameFrom(random, ['text'])));
  const inWireOrder = [
    anyText(),
    anyText(),
    headers && prefixed('F', headers).subarray(1),
    sometimes(2, () => Buffer.of(random.oneIn(50) ? random.below(256) : random.pick([0, 1, 2, 2, 2]))),
    sometimes(3, () => Buffer.of(random.pick([0, 1, 2, 9, 255]))),
    anyText(),
    sometimes(12, () => shortString(nameFrom(random, [...QUEUES, REPLY_TO]))),
    sometimes(4, () =>
      shortString(random.pick(random.oneIn(15) ? ODD_EXPIRATIONS : ['0', '1', '5', '60000'])),
    ),
    anyText(),
    sometimes(8, () => random.bytes(8)),
    anyText(),
    sometimes(12, () => shortString(nameFrom(random, ['guest']))),
    anyText(),
    anyText(),
  ];
  const flags = inWireOrder.reduce((all, part, index) => (part ? all | (0x8000 >> index) : all), 0);
  return Buffer.concat([Buffer.of(flags >> 8, flags & 0xff), ...inWireOrder.filter((part) => part)]);
}
