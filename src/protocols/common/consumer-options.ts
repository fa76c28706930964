import { readConsumerTimeout } from '../../arguments/queue-settings.js';
import { parseReading, refuseReading, type StreamReading } from '../../arguments/stream-reading.js';
import { BrokerError, preconditionFailed } from '../../base/errors.js';
import type { Queue } from '../../engine/queue/message-queue.js';
import { ArgumentReader } from '../../message/argument-reader.js';
import type { FieldTable } from '../../message/field-table.js';
import type { BaseChannel } from './base-channel.js';

export interface ConsumerRequest {
  tag: string;
  noAck: boolean;
  isExclusive: boolean;
  arguments: FieldTable;
}

export interface ConsumerOptions extends ConsumerRequest {
  priority: number;
  /** Its own `x-consumer-timeout`, which stands in place of the queue's. */
  timeout: number | undefined;
  /** For a stream. */
  reading: StreamReading | undefined;
}

/** Checks a request against the queue, which need not exist yet if it is no stream. */
export function consumerOptions(
  channel: BaseChannel,
  queue: Pick<Queue, 'name' | 'stream'>,
  request: ConsumerRequest,
): ConsumerOptions {
  const { session, deliveries } = channel;
  const subject = session.describe('queue', queue.name);
  const args = new ArgumentReader(request.arguments, subject);
  const options = {
    ...request,
    priority: args.integer('x-priority') ?? 0,
    timeout: readConsumerTimeout(args),
  };
  if (!queue.stream) {
    refuseReading(request.arguments, subject);
    return { ...options, reading: undefined };
  }
  const unsupported =
    (request.noAck && 'automatic acknowledgement') || (deliveries.sharedPrefetch > 0 && 'global qos');
  if (unsupported)
    throw new BrokerError('NOT_IMPLEMENTED', `${unsupported} not supported by stream queues: ${subject}`);
  if (deliveries.consumerPrefetch === 0)
    throw preconditionFailed(`consumer prefetch count is not set for ${subject}`);
  const { partitions } = queue.stream.settings;
  return {
    ...options,
    reading: parseReading(request.arguments, subject, partitions, session.vhost.context.clock),
  };
}
