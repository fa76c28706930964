// User properties are a list of pairs, whose order a server must keep [MQTT-3.3.2-18]. Headers are a table.
import type { Field, FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { Header, LONGEST_SHORT, OWN_PREFIX, UNPREFIXED_HEADERS } from './headers.js';
import { MqttError, Reason } from './reasons.js';
import { sendable, withoutDisallowed } from './texts.js';

export type UserProperty = readonly [name: string, value: string];

/** As headers, these user properties would send a message to other topics, or have it refused. */
const ROUTING_HEADERS = ['CC', 'BCC'];
const USER_PREFIX = `${OWN_PREFIX}user-`;

/**
 * A repeated name becomes an array. If that loses the order of the properties, an extra header lists their
 * names.
 * @param taken the names of the headers that the message's other properties use
 */
export function userHeaders(given: readonly UserProperty[], taken: readonly string[]): Field[] {
  const values = new Map<string, FieldValue[]>();
  const order: string[] = [];
  let needsOrder = false;
  for (const [name, value] of given) {
    const isReserved = name.startsWith(OWN_PREFIX) || ROUTING_HEADERS.includes(name) || taken.includes(name);
    const header = isReserved ? USER_PREFIX + name : name;
    if (Buffer.byteLength(header) > LONGEST_SHORT)
      throw new MqttError(Reason.refused, `the name of a user property is over ${LONGEST_SHORT} bytes`);
    const earlier = values.get(header);
    needsOrder ||= (earlier !== undefined && order.at(-1) !== header) || UNPREFIXED_HEADERS.includes(header);
    if (earlier) earlier.push(FieldValue.text(value));
    else values.set(header, [FieldValue.text(value)]);
    order.push(header);
  }
  const fields = Array.from(values, ([name, all]) => ({
    name,
    value: all.length > 1 ? FieldValue.array(all) : (all[0] as FieldValue),
  }));
  if (needsOrder) fields.push({ name: Header.order, value: FieldValue.array(order.map(FieldValue.text)) });
  return fields;
}

/** The header name of each user property, in the publisher's order. Empty if the message has no such list. */
export function listedOrder(headers: FieldTable): string[] {
  return (headers.get(Header.order)?.asArray() ?? []).flatMap((name) => name.asText() ?? []);
}

/**
 * Turns the headers that are texts, numbers, flags or arrays of those into user properties. Any not in
 * `order` come last.
 */
export function userPropertiesOf({ fields }: FieldTable, order: readonly string[]): UserProperty[] {
  const unprefixed = UNPREFIXED_HEADERS.filter((name) => !order.includes(name));
  const unsent = new Map<string, Iterator<UserProperty> & Iterable<UserProperty>>();
  for (const { name, value } of fields) {
    const isPrefixed = name.startsWith(USER_PREFIX);
    if ((name.startsWith(OWN_PREFIX) && !isPrefixed) || unprefixed.includes(name)) continue;
    const shown = withoutDisallowed(isPrefixed ? name.slice(USER_PREFIX.length) : name);
    const texts = (value.asArray() ?? [value]).flatMap((item) => sendable(item.asScalarText()) ?? []);
    unsent.set(name, texts.map((text): UserProperty => [shown, text]).values());
  }
  const listed = order.map((name) => unsent.get(name)?.next().value as UserProperty | undefined);
  return [
    ...listed.filter((each) => each !== undefined),
    ...[...unsent.values()].flatMap((rest) => [...rest]),
  ];
}
