import { type Content, encodeAddress } from '../message/content.js';
import { FieldTable } from '../message/field-table.js';
import { FieldValue } from '../message/field-value.js';
import { Message } from '../message/message.js';
import { Property } from '../message/properties.js';

export type DeathReason = 'rejected' | 'expired' | 'maxlen' | 'delivery_limit';

export interface Death {
  queue: string;
  reason: DeathReason;
  time: number;
  exchange: string;
  /** Replaces the message's own keys, if given. */
  routingKey: string | undefined;
}

export interface DeadLetter {
  message: Message;
  /** Queues that must not get it: it would go round for ever with no client involved. */
  cycle: Set<string>;
}

/** The message that goes to the dead-letter exchange, with this death added to its history. */
export function makeDeadLetter(content: Content, death: Death): DeadLetter {
  const properties = content.properties();
  let { headers } = properties;
  const entry = firstEntry(content, death, headers, properties.text(Property.expiration));
  const history = addToHistory(headers.get('x-death')?.asArray() ?? [], entry, death);

  headers = headers.with('x-death', FieldValue.array(history));
  for (const detail of ['exchange', 'queue', 'reason']) {
    const value = entry.get(detail) as FieldValue;
    if (!headers.get(`x-first-death-${detail}`)) headers = headers.with(`x-first-death-${detail}`, value);
    headers = headers.with(`x-last-death-${detail}`, value);
  }
  if (death.routingKey !== undefined) headers = headers.without('CC');
  properties.setHeaders(headers).remove(Property.expiration);

  const routingKey = death.routingKey === undefined ? content.rawRoutingKey() : Buffer.from(death.routingKey);
  const message = Message.compose(encodeAddress(death.exchange, routingKey), properties, content.body());
  return { message, cycle: queuesSinceLastRejection(history) };
}

function firstEntry(
  content: Content,
  death: Death,
  headers: FieldTable,
  expiration: string | undefined,
): FieldTable {
  const copies = (headers.get('CC')?.asArray() ?? []).filter((key) => key.tag === 'S');
  const entry = FieldTable.of({
    count: FieldValue.long(1),
    reason: FieldValue.text(death.reason),
    queue: FieldValue.text(death.queue),
    time: FieldValue.timestamp(Math.floor(death.time / 1000)),
    exchange: FieldValue.text(content.exchange()),
    'routing-keys': FieldValue.array([FieldValue.text(content.rawRoutingKey()), ...copies]),
  });
  return expiration === undefined ? entry : entry.with('original-expiration', FieldValue.text(expiration));
}

/** One entry for each queue and reason, latest first. The history may be a client's, and so of any shape. */
function addToHistory(history: FieldValue[], fresh: FieldTable, death: Death): FieldValue[] {
  for (const [index, value] of history.entries()) {
    const entry = FieldTable.fromValue(value);
    if (entry?.get('queue')?.asText() !== death.queue || entry.get('reason')?.asText() !== death.reason)
      continue;
    const count = Math.min(Math.max(entry.get('count')?.asInteger() ?? 1, 0) + 1, Number.MAX_SAFE_INTEGER);
    return [entry.with('count', FieldValue.long(count)).sorted().toValue(), ...history.toSpliced(index, 1)];
  }
  return [fresh.toValue(), ...history];
}

function queuesSinceLastRejection(history: FieldValue[]): Set<string> {
  const queues = new Set<string>();
  for (const value of history) {
    const entry = FieldTable.fromValue(value);
    const reason = entry?.get('reason')?.asText();
    if (reason === 'rejected' || reason === 'delivery_limit') break;
    const queue = entry?.get('queue')?.asText();
    if (queue !== undefined) queues.add(queue);
  }
  return queues;
}
