// What the two sides say about themselves in the handshake.
import { NODE_NAME, PRODUCT_NAME, PRODUCT_VERSION } from '../../../base/product.js';
import { FieldTable } from '../../../message/field-table.js';
import { FieldValue } from '../../../message/field-value.js';

const CAPABILITIES = [
  'publisher_confirms',
  'exchange_exchange_bindings',
  'basic.nack',
  'consumer_cancel_notify',
  'connection.blocked',
  'consumer_priorities',
  'authentication_failure_close',
  'per_consumer_qos',
  'direct_reply_to',
  'confirms_before_close',
  'stop_at_nack',
  'keeps_nacked',
  'uncounted_returns',
];

export function serverProperties(): FieldTable {
  return FieldTable.of({
    capabilities: new FieldTable(
      CAPABILITIES.map((name) => ({ name, value: FieldValue.bool(true) })),
    ).toValue(),
    cluster_name: FieldValue.text(NODE_NAME),
    copyright: FieldValue.text('Copyright the Leveret maintainers'),
    information: FieldValue.text('An AMQP 0-9-1 broker for RabbitMQ clients'),
    platform: FieldValue.text(`Node.js ${process.version}`),
    product: FieldValue.text(PRODUCT_NAME),
    version: FieldValue.text(PRODUCT_VERSION),
  });
}

export interface ClientCapabilities {
  readonly wantsLoginFailure: boolean;
  readonly wantsCancelNotice: boolean;
  readonly wantsBlockNotice: boolean;
  /** A channel error waits for the confirms of all earlier publishes, so that none has to be sent twice. */
  readonly wantsConfirmsBeforeClose: boolean;
  /**
   * After the nack of a message that may fit later, the channel ignores every method but close, so that no
   * later publish overtakes that message. Such a nack has `requeue` set.
   */
  readonly stopsAtNack: boolean;
  /** The client keeps a nacked message, so a full queue must not dead-letter it as well. */
  readonly keepsNacked: boolean;
  /** The client only relays messages, as a shovel does, so a requeue at close counts towards no delivery limit. */
  readonly wantsUncountedReturns: boolean;
  /** basic.qos also applies to existing consumers. Celery expects that of any broker not named RabbitMQ. */
  readonly qosReachesRunningConsumers: boolean;
  /** By default amqplib leaves Nagle's algorithm on, and writes each frame by itself. */
  readonly usesNagle: boolean;
}

export function readClientCapabilities(properties: FieldTable): ClientCapabilities {
  const capabilities = FieldTable.fromValue(properties.get('capabilities'));
  const has = (name: string): boolean => capabilities?.get(name)?.asBool() === true;
  return {
    wantsLoginFailure: has('authentication_failure_close'),
    wantsCancelNotice: has('consumer_cancel_notify'),
    wantsBlockNotice: has('connection.blocked'),
    wantsConfirmsBeforeClose: has('confirms_before_close'),
    stopsAtNack: has('stop_at_nack'),
    keepsNacked: has('keeps_nacked'),
    wantsUncountedReturns: has('uncounted_returns'),
    qosReachesRunningConsumers: properties.get('product')?.asText() === 'py-amqp',
    usesNagle: properties.get('product')?.asText() === 'amqplib',
  };
}
