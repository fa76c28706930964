// What an operator does to a stream.
import { BrokerError } from '../../base/errors.js';
import type { ConsumerGroup } from '../../engine/port/consumer-group.js';
import { notAStream, type Queue, type Stream } from '../../engine/port/queue.js';
import { FieldValue } from '../../message/field-value.js';
import type { Session } from './session.js';

export function streamOf(queue: Queue): Stream {
  if (queue.kind !== 'stream') throw notAStream(queue.name);
  return queue;
}

export function raisePartitions(session: Session, name: string, count: number): void {
  session.access.require('configure', 'queue', name);
  const stream = streamOf(session.queue(name));
  stream.assertCanHavePartitions(count);
  const args = stream.declaration.arguments.with('x-partitions', FieldValue.long(count));
  session.vhost.topology.redeclare(stream, { arguments: args });
}

/** For reading, resetting or deleting it. */
export function groupToRead(session: Session, stream: string, name: string): ConsumerGroup {
  const group = streamOf(session.queueToRead(stream)).groups.get(name);
  if (!group) throw new BrokerError('NOT_FOUND', `no group '${name}' in stream '${stream}'`);
  return group;
}
