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

export interface ClientTraits {
  readonly wantsLoginFailure: boolean;
  readonly wantsCancelNotice: boolean;
  readonly wantsBlockNotice: boolean;
  /** A channel error waits for the confirms of all earlier publishes, so that none has to be sent twice. */
  readonly wantsConfirmsBeforeClose: boolean;
  /**
   * After the nack of a message that may fit later, a channel ignores all but its close, so that no
   * later publish overtakes that one. Such a nack has `requeue` set.
   */
  readonly stopsAtNack: boolean;
  /** It keeps a message that is nacked, so a dead letter of that would be a duplicate. */
  readonly keepsNacked: boolean;
  /** It only carries messages, so one that it gives back has not failed. */
  readonly wantsUncountedReturns: boolean;
  /** Celery expects this of any broker that is not named RabbitMQ. */
  readonly qosReachesRunningConsumers: boolean;
  /** By default amqplib leaves Nagle's algorithm on, and writes each frame by itself. */
  readonly holdsSmallWrites: boolean;
}

export function readClientTraits(properties: FieldTable): ClientTraits {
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
    holdsSmallWrites: properties.get('product')?.asText() === 'amqplib',
  };
}
