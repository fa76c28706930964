// The steps of a message's history, in the shape that the API gives them. Times are ISO 8601.
import type { ClientIdentity } from '../../engine/port/consumer.js';
import type { Ending } from '../../engine/port/tracer.js';

export interface Route {
  exchange: string;
  routing_key: string;
  /** The first few of `queue_count`. */
  queues: string[];
  queue_count: number;
}

export type PlainStep =
  Ending | 'duplicate' | 'refused' | 'due' | 'requeued' | 'held' | 'purged' | 'queue_deleted';

export type Step =
  | ({ event: 'published' } & ClientIdentity & Route)
  | ({ event: 'forwarded' } & Route)
  | ({ event: 'dead_lettered' | 'parked'; queue: string } & Route)
  | ({ event: 'delivered'; queue: string; redelivered: boolean; no_ack: boolean } & ClientIdentity)
  | { event: 'delayed' | 'retrying'; queue: string; until: string }
  | { event: 'moved'; queue: string; destination: string; user: string }
  | { event: 'dropped' }
  | { event: PlainStep; queue: string };

export type TraceEvent = Step & {
  at: string;
  /** How many events just before this one have been forgotten. */
  omitted_before?: number;
};

export interface MessageTrace {
  events: TraceEvent[];
  /** The queues that still have the message. */
  still_in: string[];
}
