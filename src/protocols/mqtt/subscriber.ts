import { Chunk } from '../../base/chunk.js';
import { BrokerError } from '../../base/errors.js';
import type { DeliveryRef } from '../../engine/port/consumer.js';
import type { Queue } from '../../engine/port/queue.js';
import type { Content } from '../../message/content.js';
import { FieldTable } from '../../message/field-table.js';
import { BaseConsumer } from '../common/base-consumer.js';
import { LastSeen } from '../common/last-seen.js';
import type { MqttConnection } from './connection.js';
import { publishFlags } from './packet-writer.js';
import { attributesOf, type MqttAttributes, type PublishProperties } from './properties.js';
import { type DeliveryOptions, type SubscriptionOptions, SubscriptionSet } from './subscription-set.js';
import { topicOf } from './topics.js';

interface TopicDelivery {
  topic: Chunk;
  delivery: DeliveryOptions | undefined;
}

/** Delivers one queue to an MQTT client: its session's own, or that of a shared subscription. */
export class Subscriber extends BaseConsumer {
  readonly subscriptions = new SubscriptionSet();
  private readonly lastAddress = new LastSeen<TopicDelivery>();
  private readonly lastProperties = new LastSeen<MqttAttributes>();
  private readonly isOwnQueue: boolean;

  constructor(
    private readonly client: MqttConnection,
    queue: Queue,
  ) {
    const options = { noAck: false, isExclusive: false, priority: 0, timeout: undefined };
    super(client.channel, queue, { ...options, tag: queue.name, arguments: FieldTable.EMPTY });
    this.isOwnQueue = queue.name === client.state.queueName;
  }

  subscribe(options: SubscriptionOptions, boundWith = FieldTable.EMPTY): void {
    this.subscriptions.set(options, boundWith);
    this.lastAddress.forget();
  }

  unsubscribe(key: string): void {
    this.subscriptions.delete(key);
    this.lastAddress.forget();
  }

  override hasRoom(): boolean {
    return this.client.inFlight.hasRoom && !this.channel.transport.isCongested;
  }

  deliver(content: Content, isRedelivered: boolean, ref: DeliveryRef): void {
    const { inFlight, transport, state, largestPacket } = this.client;
    const attributes = this.attributesOf(content);
    const { topic, delivery: usual } = this.addressOf(content);
    const delivery =
      attributes.clientId === state.clientId
        ? this.subscriptions.deliveryOptionsFor(content.routingKey(), true)
        : usual;
    if (!delivery) {
      ref.settle('ack');
      return;
    }
    const qos = Math.min(attributes.qos, delivery.qos);
    const id = qos === 0 ? 0 : inFlight.idFor(ref, this.isOwnQueue);
    const flags = publishFlags(
      qos,
      attributes.isReplayed || (attributes.retain && delivery.keepsRetain),
      isRedelivered,
    );
    const writer = transport.output();
    const isPlain =
      !attributes.properties &&
      !attributes.expires &&
      delivery.ids.length === 0 &&
      writer.mostSizeOf(topic, content) <= largestPacket;
    const packet = isPlain
      ? undefined
      : this.encode(content, topic, flags, id, this.propertiesOf(attributes, delivery, ref));
    // The client has said that it cannot take it [MQTT-3.1.2-25].
    if (packet && packet.length > largestPacket) {
      ref.settle('reject');
      return;
    }
    if (qos === 0) {
      this.channel.traffic.countDelivery(false, true, isRedelivered);
      this.write(packet, flags, topic, 0, content);
      ref.settle('ack');
      return;
    }
    const tag = this.record(isRedelivered, ref);
    if (inFlight.isTaken(id)) this.sendLater(tag, qos, packet, flags, topic, id, content);
    else {
      inFlight.add(id, tag, qos);
      this.write(packet, flags, topic, id, content);
    }
  }

  protected notifyCancelled(): void {
    this.client.close(
      new BrokerError('CONNECTION_FORCED', `the queue '${this.queue.name}' has been deleted`),
    );
  }

  /** A method of its own, so that `deliver` allocates no closure in the usual case. */
  private sendLater(tag: number, qos: number, ...publish: Parameters<Subscriber['write']>): void {
    const { inFlight } = this.client;
    const [, , , id] = publish;
    inFlight.whenFree(id, () => {
      inFlight.add(id, tag, qos);
      this.write(...publish);
    });
  }

  private write(packet: Buffer | undefined, flags: number, topic: Chunk, id: number, content: Content): void {
    const { transport } = this.client;
    if (packet) transport.output().raw(packet);
    else transport.output().publish(flags, topic, id, content);
    transport.flushIfFull();
  }

  private encode(
    content: Content,
    topic: Chunk,
    flags: number,
    messageId: number,
    properties: PublishProperties,
  ): Buffer {
    const qos = ((flags >> 1) & 3) as 0 | 1 | 2;
    const fields = { topic: topic.bytes.toString(), payload: content.body(), messageId, properties };
    return this.client.transport
      .output()
      .encode({ cmd: 'publish', qos, dup: flags > 7, retain: (flags & 1) === 1, ...fields });
  }

  private propertiesOf(
    { properties, expires }: MqttAttributes,
    { ids }: DeliveryOptions,
    ref: DeliveryRef,
  ): PublishProperties {
    const now = this.channel.session.engine.clock.now();
    const left = expires ? Math.max(ref.expiresAt - now, 0) : undefined;
    return {
      ...properties,
      ...(ids.length > 0 && { subscriptionIdentifier: ids }),
      ...(left !== undefined && { messageExpiryInterval: Math.ceil(left / 1000) }),
    };
  }

  private attributesOf(content: Content): MqttAttributes {
    const { chunk, propertiesStart: start, propertiesEnd: end } = content;
    const { lastProperties } = this;
    return (
      lastProperties.get(chunk, start, end) ??
      lastProperties.set(chunk, start, end, attributesOf(content, this.client.version === 5))
    );
  }

  private addressOf(content: Content): TopicDelivery {
    const { chunk, addressStart: start, addressEnd: end } = content;
    const known = this.lastAddress.get(chunk, start, end);
    if (known) return known;
    const key = content.routingKey();
    return this.lastAddress.set(chunk, start, end, {
      topic: new Chunk(Buffer.from(topicOf(key))),
      delivery: this.subscriptions.deliveryOptionsFor(key, false),
    });
  }
}
