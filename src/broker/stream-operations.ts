// What an operator does to a stream.

import { PARTITIONS } from '../arguments/stream-settings.js';
import type { Start } from '../arguments/stream-start.js';
import { BrokerError, preconditionFailed } from '../base/errors.js';
import type { Queue } from '../engine/queue/message-queue.js';
import type { ReaderGroup } from '../engine/stream/reader-group.js';
import type { Stream } from '../engine/stream/stream.js';
import { FieldValue } from '../message/field-value.js';
import type { Session } from './session.js';

export function streamOf({ stream, name }: Queue, partition?: number): Stream {
  if (!stream) throw preconditionFailed(`queue '${name}' is not a stream`);
  const count = stream.settings.partitions;
  if ((partition ?? 0) >= count)
    throw preconditionFailed(`stream '${name}' has the partitions 0 to ${count - 1}`);
  return stream;
}

export function raisePartitions(session: Session, name: string, count: number): void {
  session.access.require('configure', 'queue', name);
  const stream = streamOf(session.queue(name));
  const { queue, settings } = stream;
  stream.assertRoomFor(count, 0);
  if (count < settings.partitions)
    throw preconditionFailed(
      `stream '${name}' has ${settings.partitions} partitions, and the count cannot be lowered`,
    );
  session.vhost.topology.amend(queue, PARTITIONS, FieldValue.long(count));
}

export function resetGroup(
  session: Session,
  name: string,
  group: string,
  start: Start,
  partition?: number,
): void {
  idleGroup(streamOf(session.queueToRead(name), partition), group).reset(start, partition);
}

export function deleteGroup(session: Session, name: string, group: string): void {
  const stream = streamOf(session.queueToRead(name));
  stream.remove(idleGroup(stream, group));
}

export function groupOf({ groups, queue }: Stream, name: string): ReaderGroup {
  const group = groups.get(name);
  if (!group) throw new BrokerError('NOT_FOUND', `no group '${name}' in stream '${queue.name}'`);
  return group;
}

function idleGroup(stream: Stream, name: string): ReaderGroup {
  const group = groupOf(stream, name);
  if (group.isInUse) throw preconditionFailed(`group '${name}' is in use: stop its consumers first`);
  return group;
}
