// Few names, so that cases collide.
import type { Random } from './random.js';

export const QUEUES = ['q0', 'q1', 'q2', 'q3'];
export const EXCHANGES = ['x0', 'x1', 'x2'];
export const REPLY_TO = 'amq.rabbitmq.reply-to';
export const KEYS = [...QUEUES, '', 'a.b', 'a.*', '#', '#.#.a.#.#.b.#'];

const ODD_NAMES = [
  '',
  '__proto__',
  'constructor',
  'q0\n',
  '\r\n',
  '\0',
  '\ufffd',
  'amq.gen-0',
  'amq.rabbitmq.trace',
  REPLY_TO,
  `${REPLY_TO}.0`,
  `${REPLY_TO}0`,
  'n'.repeat(255),
  '€'.repeat(85),
  '#.'.repeat(127),
  '.'.repeat(255),
  // Not UTF-8. Replacement characters would make the second three times too long.
  Buffer.of(0xff),
  Buffer.alloc(255, 0xff),
];

export function nameFrom(random: Random, usual: readonly string[]): string | Buffer {
  return random.pick<string | Buffer>(random.oneIn(30) ? ODD_NAMES : usual);
}
