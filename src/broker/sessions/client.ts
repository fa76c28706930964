// What the broker knows of a connection, whatever its protocol.

import type { BrokerError } from '../../base/errors.js';
import type { DeliveryRef } from '../../engine/port/consumer.js';
import type { Queue } from '../../engine/port/queue.js';
import type { Traffic } from '../../engine/port/traffic.js';
import type { FieldTable } from '../../message/field-table.js';
import type { User } from '../access/users.js';

/** Who is at the other end. */
export interface Peer {
  /** Such as `127.0.0.1:50312 -> 127.0.0.1:5672`. */
  readonly name: string;
  readonly host: string;
  readonly port: number;
  readonly localHost: string;
  readonly localPort: number;
  readonly isLoopback: boolean;
  /** Only for a stream that the broker itself has opened, in this user's name. */
  readonly user?: User;
  /** The broker itself is ending this connection, so requeuing its unacked messages does not count towards their delivery limit. */
  isClosedByBroker?: boolean;
  readonly tls?: {
    readonly protocol: string;
    readonly cipher: string;
    /** Present only if it was verified. The subject is in the form of RFC 4514. */
    readonly certificate?: { readonly subject: string; readonly commonName: string; readonly issuer: string };
  };
}

export interface ClientFacts {
  readonly peer: Peer;
  readonly protocol: string;
  readonly mechanism: string;
  readonly properties: FieldTable;
  /** MQTT's, for topic permissions. */
  readonly clientId?: string;
  readonly tuning: { readonly channelMax: number; readonly frameMax: number; readonly heartbeat: number };
}

export interface Client {
  readonly facts: ClientFacts;
  readonly connectedAt: number;
  /** Its publishes are blocked by its vhost's `PublishGate`. */
  readonly isBlocked: boolean;
  readonly bytes: { readonly received: number; readonly sent: number };
  readonly channels: ReadonlyMap<number, ClientChannel>;
  evict(reason: BrokerError): void;
  /** Closes it after confirming what the broker has taken. */
  shutDown(): void;
  /** Closes its socket, and sends nothing first. */
  drop(): void;
  /** Its user's permissions have changed. */
  reviewAccess(): void;
}

export interface ClientChannel {
  readonly number: number;
  readonly traffic: Traffic;
  readonly consumers: Iterable<ClientConsumer>;
  status(): ChannelStatus;
  /** Oldest first. */
  unsettled(): Iterable<ClientDelivery>;
}

export interface ClientDelivery {
  readonly ref: DeliveryRef;
  /** None after a get. */
  readonly consumer: ClientConsumer | undefined;
}

export interface ChannelStatus {
  isConfirming: boolean;
  isTransactional: boolean;
  consumerPrefetch: number;
  sharedPrefetch: number;
  unacknowledged: number;
  unconfirmed: number;
  uncommittedMessages: number;
  uncommittedAcks: number;
}

export interface ClientConsumer {
  readonly tag: string;
  readonly queue: Queue;
  readonly noAck: boolean;
  readonly isExclusive: boolean;
  readonly isActive: boolean;
  readonly prefetch: number;
  readonly unsettledCount: number;
  readonly arguments: FieldTable;
}
