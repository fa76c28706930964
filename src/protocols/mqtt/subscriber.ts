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
import { type PublishProperties, type Traits, traitsOf } from './properties.js';
import { type SubscriptionOptions, SubscriptionSet, type Terms } from './subscription-set.js';
import { topicOf } from './topics.js';

interface Addressed {
  topic: Chunk;
  terms: Terms | undefined;
}

/** Delivers one queue to an MQTT client: its session's own, or that of a shared subscription. */
export class Subscriber extends BaseConsumer {
  readonly subscriptions = new SubscriptionSet();
  private readonly lastAddress = new LastSeen<Addressed>();
  private readonly lastProperties = new LastSeen<Traits>();
  private readonly isOwnQueue: boolean;

  constructor(
    private readonly client: MqttConnection,
    queue: Queue,
  ) {
    const options = { noAck: false, isExclusive: false, priority: 0, timeout: undefined };
    super(client.channel, queue, { ...options, tag: queue.name, arguments: FieldTable.EMPTY });
    this.isOwnQueue = queue.name === client.state.queueName;
    client.channel.deliveries.consumers.set(this.tag, this);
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
    const traits = this.traitsOf(content);
    const { topic, terms: usual } = this.addressOf(content);
    const terms =
      traits.clientId === state.clientId ? this.subscriptions.termsFor(content.routingKey(), true) : usual;
    if (!terms) {
      ref.settle('ack');
      return;
    }
    const qos = Math.min(traits.qos, terms.qos);
    const id = qos === 0 ? 0 : inFlight.idFor(ref, this.isOwnQueue);
    const flags = publishFlags(qos, traits.isReplayed || (traits.retain && terms.keepsRetain), isRedelivered);
    const writer = transport.output();
    const isPlain =
      !traits.properties &&
      !traits.expires &&
      terms.ids.length === 0 &&
      writer.mostSizeOf(topic, content) <= largestPacket;
    const packet = isPlain
      ? undefined
      : this.encode(content, topic, flags, id, this.propertiesOf(traits, terms, ref));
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

  protected tellCancelled(): void {
    this.client.close(
      new BrokerError('CONNECTION_FORCED', `the queue '${this.queue.name}' has been deleted`),
    );
  }

  /** Apart, so that only this rare case pays for a closure. */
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

  private propertiesOf({ properties, expires }: Traits, { ids }: Terms, ref: DeliveryRef): PublishProperties {
    const now = this.channel.session.vhost.engine.clock.now();
    const left = expires ? Math.max(ref.expiresAt - now, 0) : undefined;
    return {
      ...properties,
      ...(ids.length > 0 && { subscriptionIdentifier: ids }),
      ...(left !== undefined && { messageExpiryInterval: Math.ceil(left / 1000) }),
    };
  }

  private traitsOf(content: Content): Traits {
    const { chunk, propertiesStart: start, propertiesEnd: end } = content;
    const { lastProperties } = this;
    return (
      lastProperties.get(chunk, start, end) ??
      lastProperties.set(chunk, start, end, traitsOf(content, this.client.version === 5))
    );
  }

  private addressOf(content: Content): Addressed {
    const { chunk, addressStart: start, addressEnd: end } = content;
    const known = this.lastAddress.get(chunk, start, end);
    if (known) return known;
    const key = content.routingKey();
    return this.lastAddress.set(chunk, start, end, {
      topic: new Chunk(Buffer.from(topicOf(key))),
      terms: this.subscriptions.termsFor(key, false),
    });
  }
}
