import type { Chunk } from '../../base/chunk.js';
import type { Content } from '../../message/content.js';
import { Literal } from '../../message/literal.js';
import type { MessageEditor } from '../../message/message-editor.js';
import { Property } from '../../message/properties.js';
import {
  ABSENT,
  afterField,
  afterValue,
  findInTable,
  hasTag,
  integerAt,
  isValue,
  numberAt,
  Tag,
  textAt,
  VALUE_HEAD_SIZE,
} from '../../message/raw-fields.js';
import type { DeathReason } from '../port/tracer.js';

// The x-death header: one entry for each queue and reason, latest first. It may be a client's, and so of any shape.

export const X_DEATH = Literal.short('x-death');
export const CC = Literal.short('CC');
export const REASONS: Record<DeathReason, Literal> = {
  rejected: Literal.text('rejected'),
  expired: Literal.text('expired'),
  maxlen: Literal.text('maxlen'),
  delivery_limit: Literal.text('delivery_limit'),
};

const COUNT = Literal.short('count');
const REASON = Literal.short('reason');
const QUEUE = Literal.short('queue');
const TIME = Literal.short('time');
const EXCHANGE = Literal.short('exchange');
const ROUTING_KEYS = Literal.short('routing-keys');
const ORIGINAL_EXPIRATION = Literal.short('original-expiration');

/** Writes the message's history with one more death. The queue and the reason are field values. */
export function writeHistory(
  out: MessageEditor,
  content: Content,
  queue: Literal,
  reason: Literal,
  time: number,
): void {
  const { chunk } = content;
  const history = content.findHeader(X_DEATH);
  const start = history + VALUE_HEAD_SIZE;
  const end = itemsEnd(chunk, history);
  let same = start;
  while (same < end && !(hasField(chunk, same, QUEUE, queue) && hasField(chunk, same, REASON, reason)))
    same = afterValue(chunk, same);

  const array = out.literal(X_DEATH).open(Tag.array);
  if (same < end) writeRepeat(out, chunk, same);
  else writeFirst(out, content, queue, reason, time);
  out.copy(chunk, start, same);
  if (same < end) out.copy(chunk, afterValue(chunk, same), end);
  out.close(array);
}

export function queuesSinceLastRejection(content: Content): Set<string | undefined> {
  const queues = new Set<string | undefined>();
  const { chunk } = content;
  const history = content.findHeader(X_DEATH);
  const end = itemsEnd(chunk, history);
  for (let at = history + VALUE_HEAD_SIZE; at < end; at = afterValue(chunk, at)) {
    const reason = findInTable(chunk, at, REASON);
    if (isValue(chunk, reason, REASONS.rejected) || isValue(chunk, reason, REASONS.delivery_limit)) break;
    queues.add(textAt(chunk, findInTable(chunk, at, QUEUE)));
  }
  return queues;
}

/** The count and the time of each of its entries for this queue, as one text. Nothing if there is none. */
export function deathsIn(content: Content, queue: string): string | undefined {
  const { chunk } = content;
  const history = content.findHeader(X_DEATH);
  const end = itemsEnd(chunk, history);
  let deaths: string | undefined;
  for (let at = history + VALUE_HEAD_SIZE; at < end; at = afterValue(chunk, at)) {
    if (textAt(chunk, findInTable(chunk, at, QUEUE)) !== queue) continue;
    const [count, time] = [COUNT, TIME].map((name) => findInTable(chunk, at, name)) as [number, number];
    deaths = `${deaths ?? ''}${integerAt(chunk, count)}@${time === ABSENT ? '' : numberAt(chunk, time)};`;
  }
  return deaths;
}

function writeFirst(
  out: MessageEditor,
  content: Content,
  queue: Literal,
  reason: Literal,
  time: number,
): void {
  const { chunk, addressStart } = content;
  const entry = out.open(Tag.table);
  out.literal(COUNT).number(Tag.long, 1);
  out.literal(REASON).literal(reason);
  out.literal(QUEUE).literal(queue);
  out.literal(TIME).number(Tag.timestamp, Math.floor(time / 1000));
  out.literal(EXCHANGE).shortTextAsValue(chunk, addressStart);

  const keys = out.literal(ROUTING_KEYS).open(Tag.array);
  out.shortTextAsValue(chunk, chunk.afterShortText(addressStart));
  const copies = content.findHeader(CC);
  for (let at = copies + VALUE_HEAD_SIZE; at < itemsEnd(chunk, copies); at = afterValue(chunk, at)) {
    if (hasTag(chunk, at, Tag.text)) out.copy(chunk, at, afterValue(chunk, at));
  }
  out.close(keys);

  if (content.has(Property.expiration))
    out.literal(ORIGINAL_EXPIRATION).shortTextAsValue(chunk, content.offsetOf(Property.expiration));
  out.close(entry);
}

/** The entry at `start` with its count raised and, as RabbitMQ does it, its fields sorted by name. */
function writeRepeat(out: MessageEditor, chunk: Chunk, start: number): void {
  const count = Math.max(integerAt(chunk, findInTable(chunk, start, COUNT)) ?? 1, 0);
  const fields: number[] = [];
  for (let at = start + VALUE_HEAD_SIZE; at < afterValue(chunk, start); at = afterField(chunk, at)) {
    if (!COUNT.isAt(chunk, at)) fields.push(at);
  }
  const entry = out.open(Tag.table);
  out.literal(COUNT).number(Tag.long, Math.min(count + 1, Number.MAX_SAFE_INTEGER));
  for (const at of fields.sort((a, b) => compareNames(chunk, a, b)))
    out.copy(chunk, at, afterField(chunk, at));
  out.close(entry);
}

function compareNames({ view }: Chunk, a: number, b: number): number {
  const shorter = Math.min(view.getUint8(a), view.getUint8(b));
  for (let index = 1; index <= shorter; index++) {
    const difference = view.getUint8(a + index) - view.getUint8(b + index);
    if (difference !== 0) return difference;
  }
  return view.getUint8(a) - view.getUint8(b);
}

function hasField(chunk: Chunk, table: number, name: Literal, value: Literal): boolean {
  return isValue(chunk, findInTable(chunk, table, name), value);
}

/** What is not an array has no items. */
function itemsEnd(chunk: Chunk, array: number): number {
  return hasTag(chunk, array, Tag.array) ? afterValue(chunk, array) : ABSENT;
}
