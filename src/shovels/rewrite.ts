// Turns a delivery into the message that is published to the destination.

import { NODE_NAME } from '../base/product.js';
import { exchangeOf, propertiesOf, type RawMessage, routingKeyOf } from '../client/message.js';
import type { ShovelSettings } from '../definitions/shovel-shape.js';
import { encodeAddress } from '../message/content.js';
import { tableFromJson } from '../message/field-json.js';
import { FieldValue } from '../message/field-value.js';
import { Property, TEXT_PROPERTIES } from '../message/properties.js';

/** The header's name, after its length. */
const CC = Buffer.from('\x02CC');
const SHORTEST_WITH_CC = 10;

interface Origin {
  name: string;
  vhost: string;
  sourceUri: string;
  destinationUri: string;
  now(): number;
}

/** Gives a delivery its new address, and the properties that the shovel sets. The others keep their bytes. */
export function rewriter(settings: ShovelSettings, origin: Origin): (delivery: RawMessage) => RawMessage {
  const { queue, exchange, key } = settings.destination;
  const addressOf = addressEditor(queue === undefined ? exchange : '', queue ?? key);
  const edit = propertyEditor(settings, origin);
  const replacesKey = (queue ?? key) !== undefined;
  return (delivery) => ({
    address: addressOf(delivery),
    properties: edit(replacesKey ? withoutExtraKeys(delivery.properties) : delivery.properties),
    body: delivery.body,
  });
}

function addressEditor(
  exchange: string | undefined,
  key: string | undefined,
): (delivery: RawMessage) => Buffer {
  const routingKey = key === undefined ? undefined : Buffer.from(key);
  const fixed = exchange !== undefined && routingKey && encodeAddress(exchange, routingKey);
  return (delivery) =>
    fixed || encodeAddress(exchange ?? exchangeOf(delivery), routingKey ?? routingKeyOf(delivery));
}

/** `CC` holds more routing keys, which would route the message again. It is kept under another name. */
function withoutExtraKeys(bytes: Buffer): Buffer {
  if (bytes.length < SHORTEST_WITH_CC || !bytes.includes(CC)) return bytes;
  const properties = propertiesOf({ properties: bytes });
  const { headers } = properties;
  const keys = headers.get('CC');
  return keys ? properties.setHeaders(headers.without('CC').with('x-shovelled-cc', keys)).encode() : bytes;
}

function propertyEditor(settings: ShovelSettings, origin: Origin): (bytes: Buffer) => Buffer {
  const { addsForwardHeaders, addsTimestamp } = settings;
  const overrides = Object.entries(settings.properties);
  if (!addsForwardHeaders && !addsTimestamp && overrides.length === 0) return (bytes) => bytes;
  const hop = hopOf(settings, origin);
  return (bytes) => {
    const properties = propertiesOf({ properties: bytes });
    for (const [name, value] of overrides) {
      if (typeof value === 'string')
        properties.setText(TEXT_PROPERTIES[name as keyof typeof TEXT_PROPERTIES], value);
      else if (name === 'timestamp') properties.setTimestamp(value);
      else properties.setOctet(name === 'priority' ? Property.priority : Property.deliveryMode, value);
    }
    if (!addsForwardHeaders && !addsTimestamp) return properties.encode();
    let { headers } = properties;
    if (addsForwardHeaders) {
      const earlier = headers.get('x-shovelled')?.asArray() ?? [];
      headers = headers.with('x-shovelled', FieldValue.array([hop, ...earlier]));
    }
    if (addsTimestamp)
      headers = headers.with('x-shovelled-timestamp', FieldValue.long(Math.floor(origin.now() / 1000)));
    return properties.setHeaders(headers).encode();
  };
}

function hopOf({ source, destination }: ShovelSettings, origin: Origin): FieldValue {
  const facts = {
    'shovelled-by': NODE_NAME,
    'shovel-type': 'dynamic',
    'shovel-name': origin.name,
    'shovel-vhost': origin.vhost,
    'src-uri': origin.sourceUri,
    'dest-uri': origin.destinationUri,
    'src-queue': source.queue,
    'src-exchange': source.exchange,
    'src-exchange-key': source.key,
    'dest-queue': destination.queue,
    'dest-exchange': destination.exchange,
    'dest-exchange-key': destination.key,
  };
  const given = Object.entries(facts).flatMap(([key, text]) => (text === undefined ? [] : [[key, text]]));
  return tableFromJson(Object.fromEntries(given)).toValue();
}
