import { readConsumerTimeout } from '../../arguments/queue-settings.js';
import type { Session } from '../../broker/sessions/session.js';
import { ArgumentReader } from '../../message/argument-reader.js';
import type { FieldTable } from '../../message/field-table.js';

export interface ConsumerRequest {
  tag: string;
  noAck: boolean;
  isExclusive: boolean;
  arguments: FieldTable;
}

export interface ConsumerOptions extends ConsumerRequest {
  priority: number;
  /** The consumer's `x-consumer-timeout`, which overrides the queue's. */
  timeout: number | undefined;
}

/** Reads the arguments that a consumer of any queue may have. The queue reads the others when it subscribes. */
export function consumerOptions(session: Session, queue: string, request: ConsumerRequest): ConsumerOptions {
  const args = new ArgumentReader(request.arguments, session.describe('queue', queue));
  return { ...request, priority: args.integer('x-priority') ?? 0, timeout: readConsumerTimeout(args) };
}
