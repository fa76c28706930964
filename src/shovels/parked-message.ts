// A delivery as it lies in the parking queue: under the exchange and key that it came with, and with one more header.
import { cutText } from '../base/cut-text.js';
import { BrokerError } from '../base/errors.js';
import { propertiesOf, type RawMessage } from '../client/message.js';
import { FieldTable } from '../message/field-table.js';
import { FieldValue } from '../message/field-value.js';
import { Message } from '../message/message.js';
import { LARGEST_PROPERTIES, type Properties, Property } from '../message/properties.js';

const HEADER = 'x-shovel-parked';
const LONGEST_REASON = 500;
/** The most bytes that the header takes beside its reason. */
const OVERHEAD = 100;

export function parkedMessage(delivery: RawMessage, reason: string): Message {
  const properties = propertiesOf(delivery);
  const expiration = properties.text(Property.expiration);
  const note = FieldTable.of({
    reason: FieldValue.text(cutText(reason, LONGEST_REASON)),
    ...(expiration !== undefined && { 'original-expiration': FieldValue.text(expiration) }),
  });
  properties.remove(Property.expiration);
  if ((properties.number(Property.deliveryMode) ?? 0) > 2) properties.setOctet(Property.deliveryMode, 2);
  if (delivery.properties.length + LONGEST_REASON + OVERHEAD <= LARGEST_PROPERTIES)
    properties.setHeaders(headersWith(note, properties, delivery));
  return Message.compose(delivery.address, properties, delivery.body).republished(true);
}

export function unparked(parked: RawMessage): RawMessage {
  const properties = propertiesOf(parked);
  const note = FieldTable.fromValue(properties.headers.get(HEADER));
  if (!note) return parked;
  const headers = properties.headers.without(HEADER);
  if (headers.fields.length > 0) properties.setHeaders(headers);
  else properties.remove(Property.headers);
  const expiration = note.get('original-expiration')?.asText();
  if (expiration !== undefined) properties.setText(Property.expiration, cutText(expiration, 255));
  return { ...parked, properties: properties.encode() };
}

/** Headers that this broker cannot read, such as tables nested too deep, are kept as the bytes of all the properties. */
function headersWith(note: FieldTable, properties: Properties, delivery: RawMessage): FieldTable {
  try {
    return properties.headers.with(HEADER, note.toValue());
  } catch (error) {
    if (!(error instanceof BrokerError)) throw error;
    const whole = note.with('original-properties', FieldValue.text(delivery.properties));
    return FieldTable.of({ [HEADER]: whole.toValue() });
  }
}
