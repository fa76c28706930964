// Between the properties of an MQTT publish and those of a message.

import type { IPublishPacket } from 'mqtt-packet';
import type { Content } from '../../message/content.js';
import { type Field, FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { Literal } from '../../message/literal.js';
import { MAX_TTL } from '../../message/message.js';
import { LARGEST_PROPERTIES, PERSISTENT_MODE, Properties, Property } from '../../message/properties.js';
import { Header, LONGEST_SHORT } from './headers.js';
import { MqttError, Reason } from './reasons.js';
import { LONGEST_STRING, sendable } from './texts.js';
import { keyOf, topicOf } from './topics.js';
import { listedOrder, type UserProperty, userHeaders, userPropertiesOf } from './user-properties.js';

export type PublishProperties = NonNullable<IPublishPacket['properties']>;

export interface PublishFields {
  qos: number;
  retain: boolean;
  properties?: PublishProperties;
  /** Used instead of `properties.userProperties`, in which the library has lost their order. */
  userProperties?: readonly UserProperty[];
  /** Set only if the publisher has a No Local subscription. */
  clientId?: string;
}

/** The MQTT view of a message's properties and headers. */
export interface MqttAttributes {
  qos: number;
  retain: boolean;
  isReplayed: boolean;
  clientId: string | undefined;
  expires: boolean;
  /** Undefined if the message has no MQTT 5 properties, or the client's version has none. */
  properties: PublishProperties | undefined;
}

/** By `qos * 2 + retain`, for publishes without properties. */
export const PLAIN_PROPERTIES = [0, 1, 2].flatMap((qos) =>
  [false, true].map((retain) => encodeProperties({ qos, retain })),
);

export function encodeProperties(fields: PublishFields): Literal {
  const { qos, retain, clientId, properties: given = {}, userProperties = [] } = fields;
  const { contentType, correlationData, responseTopic, messageExpiryInterval: expiry } = given;
  const properties = new Properties().setOctet(Property.deliveryMode, qos > 0 ? PERSISTENT_MODE : 1);
  const headers: Field[] = [];
  const add = (name: string, value: FieldValue) => headers.push({ name, value });
  add(Header.qos, new FieldValue(Buffer.of(0x62, qos)));
  if (retain) add(Header.retain, FieldValue.bool(true));
  if (clientId !== undefined) add(Header.clientId, FieldValue.text(clientId));
  if (given.payloadFormatIndicator) add(Header.isText, FieldValue.bool(true));
  if (responseTopic !== undefined) add(Header.responseTopic, FieldValue.text(keyOf(responseTopic)));
  const setShortOrHeader = (value: Buffer, property: Property, header: string) =>
    value.length > LONGEST_SHORT ? add(header, FieldValue.text(value)) : properties.setBytes(property, value);
  if (contentType !== undefined)
    setShortOrHeader(Buffer.from(contentType), Property.contentType, Header.contentType);
  if (correlationData) setShortOrHeader(correlationData, Property.correlationId, Header.correlation);
  if (expiry !== undefined) properties.setText(Property.expiration, `${Math.min(expiry * 1000, MAX_TTL)}`);
  const taken = headers.map(({ name }) => name);
  const ofUser = userHeaders(userProperties, taken);
  const encoded = properties.setHeaders(new FieldTable([...ofUser, ...headers])).encode();
  if (encoded.length > LARGEST_PROPERTIES)
    throw new MqttError(Reason.tooLarge, `the properties take over ${LARGEST_PROPERTIES} bytes`);
  return new Literal(encoded);
}

/** A message from another protocol counts as one of QoS 1. */
export function attributesOf(content: Content, wantsProperties: boolean): MqttAttributes {
  const headers = content.has(Property.headers) ? content.headers() : FieldTable.EMPTY;
  const qos = headers.get(Header.qos)?.asInteger();
  return {
    qos: qos === 0 || qos === 2 ? qos : 1,
    retain: headers.get(Header.retain) !== undefined,
    isReplayed: headers.get(Header.replayed) !== undefined,
    clientId: headers.get(Header.clientId)?.asText(),
    expires: wantsProperties && content.has(Property.expiration),
    properties: wantsProperties ? publishProperties(content.properties(), headers) : undefined,
  };
}

function publishProperties(properties: Properties, headers: FieldTable): PublishProperties | undefined {
  const order = listedOrder(headers);
  const unprefixed = (name: string) => (order.includes(name) ? undefined : headers.get(name));
  const correlation = properties.bytes(Property.correlationId) ?? unprefixed(Header.correlation)?.payload;
  const responseKey = sendable(unprefixed(Header.responseTopic)?.asText());
  // The library writes an array as a property for each item, which keeps the order.
  const ofUser = userPropertiesOf(headers, order).map(([name, value]) => ({ [name]: value }));
  const all = {
    payloadFormatIndicator: headers.get(Header.isText)?.asBool(),
    contentType: sendable(properties.text(Property.contentType) ?? headers.get(Header.contentType)?.asText()),
    responseTopic: responseKey === undefined ? undefined : topicOf(responseKey),
    correlationData:
      correlation && correlation.length <= LONGEST_STRING ? Buffer.from(correlation) : undefined,
    userProperties: ofUser.length > 0 ? ofUser : undefined,
  };
  const given = Object.entries(all).filter(([, value]) => value !== undefined);
  return given.length > 0 ? Object.fromEntries(given) : undefined;
}
