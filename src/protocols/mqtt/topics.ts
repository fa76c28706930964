// Topics are routing keys with their slashes and dots swapped, so that every topic comes back as it was sent.
import { isUtf8 } from 'node:buffer';
import type { Chunk } from '../../base/chunk.js';
import { Literal } from '../../message/literal.js';
import { MqttError, malformed, Reason } from './reasons.js';
import { hasDisallowed, withoutDisallowed } from './texts.js';

export const TOPIC_EXCHANGE = 'amq.topic';
const LONGEST_TOPIC = 255;
const ADDRESS_HEAD = Literal.short(TOPIC_EXCHANGE);
export const LONGEST_ADDRESS = ADDRESS_HEAD.size + 1 + LONGEST_TOPIC;

const SHARE = /^\$share\/([^/+#]+)\/(.+)$/s;
const SPACE = 0x20;
const TILDE = 0x7e;
const DOT = 0x2e;
const SLASH = 0x2f;
const PLUS = 0x2b;
const HASH = 0x23;

export interface Filter {
  /** As a binding key. */
  key: string;
  /** Of a shared subscription. */
  group: string | undefined;
}

/** Swaps slashes and dots, which turns a topic into a routing key, and a routing key into a topic. */
export function keyOf(text: string): string {
  return text.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.'));
}

/** Writes the address of a publish to this topic, and returns its size. */
export function writeAddress(chunk: Chunk, start: number, end: number, out: Chunk): number {
  if (end === start || end - start > LONGEST_TOPIC)
    throw new MqttError(Reason.badTopic, `a topic must have 1 to ${LONGEST_TOPIC} bytes`);
  let at = ADDRESS_HEAD.copyTo(0, ADDRESS_HEAD.size, out, 0);
  let isPrintableAscii = true;
  out.view.setUint8(at++, end - start);
  for (let from = start; from < end; from++) {
    const byte = chunk.view.getUint8(from);
    if (byte === PLUS || byte === HASH) throw new MqttError(Reason.badTopic, 'a topic must have no wildcard');
    if (byte < SPACE || byte > TILDE) isPrintableAscii = false;
    out.view.setUint8(at++, byte === SLASH ? DOT : byte === DOT ? SLASH : byte);
  }
  if (!isPrintableAscii) assertText(chunk.bytes.subarray(start, end));
  return at;
}

function assertText(topic: Buffer): void {
  if (!isUtf8(topic)) throw malformed('the topic is not UTF-8');
  if (hasDisallowed(topic.toString()))
    throw new MqttError(Reason.badTopic, 'a topic must have no control character and no non-character');
}

/** A routing key from another protocol may be empty or have wildcards, on which a subscriber would disconnect. */
export function topicOf(key: string): string {
  return withoutDisallowed(keyOf(key), '_').replace(/[+#]/g, '_') || '_';
}

/** Nothing if it is not a valid filter. */
export function parseFilter(text: string): Filter | undefined {
  const [, group, filter = text] = SHARE.exec(text) ?? [];
  const levels = filter.split('/');
  const isValid = (level: string, index: number) =>
    level === '+' || (level === '#' ? index === levels.length - 1 : !/[+#\0]/.test(level));
  const isBadShare = group === undefined && text.startsWith('$share/');
  if (filter === '' || isBadShare || Buffer.byteLength(filter) > LONGEST_TOPIC || !levels.every(isValid))
    return undefined;
  return { key: keyOf(filter).replaceAll('+', '*'), group };
}

/** A filter that starts with a wildcard does not match a topic that starts with `$` [MQTT-4.7.2-1]. */
export function hidesSystemTopics(filterKey: string): boolean {
  return /^[*#](\.|$)/.test(filterKey);
}
