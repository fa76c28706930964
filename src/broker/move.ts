import { preconditionFailed } from '../base/errors.js';
import type { Queue } from '../engine/queue/message-queue.js';
import { parkedBy, withGroup } from '../engine/stream/group-letters.js';
import { parkingQueueOf } from '../engine/stream/group-retries.js';
import type { Stream } from '../engine/stream/stream.js';
import { type Content, encodeAddress } from '../message/content.js';
import { FieldTable } from '../message/field-table.js';
import { Message } from '../message/message.js';
import type { Track } from '../storage/tracks/track.js';
import type { Session } from './session.js';

/** For each message one, and one for each KiB. */
const WORK_PER_TURN = 4096;

const ALL = Number.POSITIVE_INFINITY;

export interface MoveResult {
  moved: number;
  /** Left in the source, because they have nowhere to go or it is full. */
  skipped: number;
}

/** Where a message goes, or whether to pass over it or to leave it and all behind it. */
type Plan = (content: Content) => { queue: Queue; address?: Buffer; group?: string } | 'skip' | 'stop';

/** A move never makes its target drop a message. */
function hasRoom(queue: Queue, content: Content): boolean {
  return !queue.isDeleted && !queue.ingress.wouldOverflow(1, content.bodySize);
}

/** Moves up to `count` ready messages to the end of another queue. */
export function moveMessages(session: Session, from: string, to: string, count = ALL): Promise<MoveResult> {
  const source = session.queueToTakeFrom(from, 'moving messages');
  session.access.require('write', 'exchange', '');
  const queue = session.queue(to);
  if (queue === source) throw preconditionFailed('the destination is the queue itself');
  return move(session, source, count, (content) => (hasRoom(queue, content) ? { queue } : 'stop'));
}

/** Sends dead letters back to the queue that they last died in, under the address that they had there. In a stream, to their group. */
export function redriveMessages(session: Session, from: string, count = ALL): Promise<MoveResult> {
  const source = session.queueToTakeFrom(from, 'moving messages');
  session.access.require('write', 'exchange', '');
  return move(session, source, count, (content) => {
    const death = FieldTable.fromValue(content.properties().headers.get('x-death')?.asArray()?.[0]);
    const queue = session.vhost.topology.queues.get(death?.get('queue')?.asText() ?? '');
    if (!queue || queue === source || !hasRoom(queue, content)) return 'skip';
    const group = queue.stream && groupToReturnTo(queue.stream, content, source);
    if (queue.stream && group === undefined) return 'skip';
    const exchange = death?.get('exchange')?.asText();
    const key = death?.get('routing-keys')?.asArray()?.[0];
    // The header may be a client's, and so of any shape.
    const hasAddress =
      exchange !== undefined &&
      Buffer.byteLength(exchange) < 256 &&
      key?.tag === 'S' &&
      key.payload.length < 256;
    return { queue, address: hasAddress ? encodeAddress(exchange, key.payload) : undefined, group };
  });
}

/** One that version 0.2.0 parked names no group, so the parking queue has to tell. */
function groupToReturnTo(stream: Stream, letter: Content, source: Queue): string | undefined {
  const named = parkedBy(letter, stream.queue.name);
  if (named !== undefined) return stream.groups.get(named)?.name;
  return [...stream.groups.values()].find((group) => parkingQueueOf(group) === source.name)?.name;
}

/** Each message leaves the source and enters its target in one step, and so in one commit. */
async function move(session: Session, source: Queue, count: number, plan: Plan): Promise<MoveResult> {
  const { vhost } = session;
  const skipped: { track: Track; position: number }[] = [];
  let moved = 0;
  let work = 0;
  let unreached = 0;
  try {
    for (let left = Math.min(count, source.ready.count); left > 0; ) {
      const paused =
        work > WORK_PER_TURN
          ? new Promise<void>((resolve) => vhost.whenRelieved(resolve))
          : source.dispatcher.catchUp();
      const track = source.dispatcher.first();
      const waiting = paused ?? track?.load(track.head);
      if (waiting) {
        if (paused) work = 0;
        await vhost.whileRunning(waiting);
        continue;
      }
      if (!track) break;
      const content = track.content(track.head);
      const target = plan(content);
      if (target === 'stop') {
        unreached = left;
        break;
      }
      const position = track.take();
      left--;
      work += 1 + (content.size >> 10);
      if (target === 'skip') {
        skipped.push({ track, position });
        continue;
      }
      const addressed = target.address
        ? Message.compose(target.address, content.properties(), content.body())
        : Message.from(content);
      const message = target.group === undefined ? addressed : withGroup(addressed, target.group);
      vhost.tracer?.moved(source, track, position, message, target.queue, session.user.name);
      source.remove(track, position);
      vhost.intake.publish(message.republished(track.isDurable), [target.queue]);
      moved++;
    }
  } finally {
    if (vhost.isRunning) for (const { track, position } of skipped) source.putBack(track, position);
  }
  await vhost.whileRunning(vhost.whenSaved());
  return { moved, skipped: skipped.length + unreached };
}
