// The headers that carry MQTT's facts in a message, under RabbitMQ's names where it has them.

export const OWN_PREFIX = 'x-mqtt-';
export const LONGEST_SHORT = 255;

export const Header = {
  qos: 'x-mqtt-publish-qos',
  retain: 'x-mqtt-retain',
  /** On the copy of a retained message that a new subscription gets. */
  replayed: 'x-mqtt-replayed',
  clientId: 'x-mqtt-client-id',
  isText: 'x-mqtt-payload-is-utf8',
  contentType: 'x-mqtt-content-type',
  order: 'x-mqtt-property-order',
  correlation: 'x-correlation-id',
  responseTopic: 'x-reply-to-topic',
} as const;

/** These lack the prefix, so a user property may have the same name. */
export const UNPREFIXED_HEADERS: readonly string[] = [Header.correlation, Header.responseTopic];
