import type { IConnectPacket } from 'mqtt-packet';
import { Chunk } from '../../base/chunk.js';
import { BrokerError, preconditionFailed } from '../../base/errors.js';
import { type CarriedUser, carriedUser, carry } from '../../broker/access/users.js';
import type { Broker } from '../../broker/broker.js';
import { explainBlock } from '../../broker/publish-gate.js';
import { Publisher } from '../../broker/sessions/publisher.js';
import type { Session } from '../../broker/sessions/session.js';
import type { Vhost } from '../../broker/vhost.js';
import { Message } from '../../message/message.js';
import { encodeProperties } from './properties.js';
import { malformed } from './reasons.js';
import type { RetainedMessages } from './retained.js';
import { LONGEST_ADDRESS, TOPIC_EXCHANGE, writeAddress } from './topics.js';
import type { UserProperty } from './user-properties.js';

/** A will as a CONNECT gives it. The address, properties and body are in base64. */
export interface WillRequest {
  readonly address: string;
  readonly properties: string;
  readonly body: string;
  readonly isRetained: boolean;
  readonly delayMs: number;
}

/** The message that is published when a client is lost without a DISCONNECT. It is stored with the session. */
export interface Will extends WillRequest {
  readonly user: CarriedUser;
  /** Whether its vhost took publishes when the client connected. */
  readonly hadRoom: boolean;
}

export function willRequestOf(
  { topic, payload, qos = 0, retain = false, properties }: NonNullable<IConnectPacket['will']>,
  userProperties: readonly UserProperty[],
): WillRequest {
  if (qos > 2) throw malformed('a will has a bad QoS');
  const [name, address] = [new Chunk(Buffer.from(topic)), Chunk.allocate(LONGEST_ADDRESS)];
  return {
    address: address.bytes.toString('base64', 0, writeAddress(name, 0, name.bytes.length, address)),
    properties: encodeProperties({ qos, retain, properties, userProperties }).bytes.toString('base64'),
    body: Buffer.from(payload).toString('base64'),
    isRetained: retain,
    delayMs: (properties?.willDelayInterval ?? 0) * 1000,
  };
}

/** Checks the permissions at the login, while the client can still be told. */
export function acceptWill(request: WillRequest, { access, user, vhost }: Session): Will {
  access.require('write', 'exchange', TOPIC_EXCHANGE);
  access.requireTopic('write', TOPIC_EXCHANGE, messageOf(request).routingKey());
  return { ...request, user: carry(user), hadRoom: vhost.gate.noRoom === undefined };
}

export function sizeOfWill({ address, properties, body }: Will): number {
  return address.length + properties.length + body.length;
}

/** Publishes a vhost's wills, each under the permissions that its user has by then. */
export class WillPublisher {
  constructor(
    private readonly broker: Broker,
    private readonly vhost: Vhost,
    private readonly retained: RetainedMessages,
  ) {}

  publish(will: Will, clientId: string): void {
    const { broker, vhost, retained } = this;
    const user = carriedUser(will.user, broker.users);
    if (!user) return;
    const message = messageOf(will);
    let outcome = 'published';
    try {
      this.assertRoomFor(will);
      const queues = new Publisher(broker.connections.sessionFor(user, vhost, clientId)).route(message);
      vhost.engine.publish(message, queues);
      if (!will.isRetained) return;
      outcome = 'retained';
      retained.assertRoomFor(message);
      retained.keep(message);
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      vhost.warn({ user: user.name, reason: error.message }, `an MQTT will was not ${outcome}`);
    }
  }

  /**
   * A will is published even while publishers are blocked, or it would be lost. But if its client connected
   * during the block, it is dropped at the disk alarm or far over the limit, so that reconnecting cannot fill
   * the disk.
   */
  private assertRoomFor({ hadRoom }: Will): void {
    const { noRoom, isFarOver } = this.vhost.gate;
    if (noRoom && !hadRoom && (noRoom === 'disk' || isFarOver))
      throw preconditionFailed(explainBlock(noRoom));
  }
}

function messageOf({ address, properties, body }: WillRequest): Message {
  const decode = (base64: string) => Buffer.from(base64, 'base64');
  return Message.compose(decode(address), decode(properties), decode(body));
}
