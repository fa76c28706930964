import { EXHAUSTED } from '../../arguments/retry-plan.js';
import type { Content } from '../../message/content.js';
import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import { MoveBacklog } from '../background/move-backlog.js';
import { DeadLetterFormat } from '../dead-letters/format.js';
import { HeldLetters } from '../dead-letters/held-letters.js';
import { parkingQueueName } from '../queue/dead-letters.js';
import type { Arrival, QueueHost } from '../services.js';
import { Timetable } from '../timing/timetable.js';
import { Role, roleOf, sideNumberOf, sideTrackId } from '../tracks/track-ids.js';
import { encodePlace, type Place, placeIn } from './copy-place.js';
import type { Cursor } from './cursor.js';
import { withGroup, withoutGroup } from './group-letters.js';
import { partitionIn, withPosition } from './position-headers.js';
import type { ReaderGroup } from './reader-group.js';

/** A delivery that came back: from a partition, or from the group's copies. */
export interface Failed {
  readonly track: Track;
  readonly position: number;
  /** In milliseconds from `at`, or `EXHAUSTED`. */
  readonly wait: number;
  readonly at: number;
  /** With this return. */
  readonly tally: number;
}

/**
 * The messages that a group will try again or park, has back from parking, or had not finished when retention came. They are copies in side
 * tracks of the group's own, so they outlast a crash and retention, and no other group sees them.
 */
export class GroupRetries {
  readonly timetable: Timetable;
  readonly held: HeldLetters;
  /** The copies that hold the group's position, and the others. Held letters are neither. */
  pinningCount = 0;
  redrivenCount = 0;

  private readonly backlog: MoveBacklog<Failed>;
  private readonly format: DeadLetterFormat;

  /** @param id in place of a queue's id in the ids of its tracks */
  constructor(
    readonly id: number,
    private readonly group: ReaderGroup,
    private readonly host: QueueHost,
  ) {
    const { queue } = group.stream;
    this.format = DeadLetterFormat.parking(queue.name, { name: parkingQueueOf(group) });
    this.backlog = new MoveBacklog(host, (failed) => this.move(failed));
    this.held = new HeldLetters(host, id, { queue, offer: (letter) => this.offer(letter) });
    this.timetable = new Timetable(host, id, Role.retrying, {
      due: (bucket, position) => this.bringBack(bucket, position),
      cancelled: (bucket, position) => this.unpin(placeIn(bucket, position)),
    });
  }

  /** Takes over a track that was found at start-up. */
  adopt(track: Track): void {
    const role = roleOf(track);
    if (role === Role.held) {
      this.held.adopt(track);
      return;
    }
    if (role === Role.retrying) this.timetable.adopt(track);
    else this.group.attachCopies(this.cursorAt(sideNumberOf(track)), track);
    for (const position of readyIn(track)) this.pin(placeIn(track, position));
  }

  /** The delivery counts as out until it is copied. */
  add(failed: Failed): void {
    this.backlog.add(failed);
  }

  /** Copies an unfinished message that retention is about to drop, since it may yet come back. */
  rescue(cursor: Cursor, offset: number): void {
    const { track, number: partition } = cursor.partition;
    const place = { partition, offset, isRedriven: false };
    const copy = withPosition(this.host.editor, track.content(offset), partition, offset);
    const copies = this.makeReady(copy, place, cursor.tallies?.get(offset) ?? 0);
    const position = copies.tail - 1;
    this.host.pace.count();
    this.pin(place);
    copies.noteDelivered(position);
    if (cursor.giveUp(offset))
      cursor.rescued = (cursor.rescued ?? new Map()).set(offset, copies.take(position));
    this.group.saveWithCommit();
  }

  /** Takes back a parked message, with all its retries. */
  redrive(letter: Content): void {
    const copy = withoutGroup(this.host.editor, letter);
    const named = partitionIn(copy);
    const place = { partition: this.group.cursors[named] ? named : 0, offset: 0, isRedriven: true };
    this.pin(place);
    this.makeReady(copy, place, 0);
  }

  /** Removes a taken copy for good. */
  finish(track: Track, position: number): void {
    this.unpin(placeIn(track, position));
    track.settle(position, false);
  }

  /** Drops the chosen copies of those that hold the position. None may be out. */
  forget(isChosen: (place: Place) => boolean): void {
    if (this.pinningCount === 0) return;
    for (const track of [...this.timetable.buckets.all, ...this.readyTracks]) {
      for (const position of readyIn(track)) {
        const place = placeIn(track, position);
        if (place.isRedriven || !isChosen(place)) continue;
        if (roleOf(track) === Role.retrying) this.timetable.take(track, position);
        else track.take(position);
        this.finish(track, position);
      }
    }
  }

  stop(): void {
    this.timetable.stop();
    this.held.stop();
  }

  /** The group is gone. */
  retire(): void {
    this.timetable.purge();
    for (const track of [...this.timetable.buckets.all, ...this.held.tracks.all, ...this.readyTracks])
      track.retire();
  }

  private get readyTracks(): Track[] {
    return this.group.cursors.flatMap(({ copies }) => copies ?? []);
  }

  private cursorAt(partition: number): Cursor {
    return this.group.cursors[partition] as Cursor;
  }

  private pin({ partition, offset, isRedriven }: Place): void {
    if (isRedriven) this.redrivenCount++;
    else {
      this.pinningCount++;
      this.cursorAt(partition).copied.add(offset);
    }
  }

  private unpin({ partition, offset, isRedriven }: Place): void {
    if (isRedriven) this.redrivenCount--;
    else {
      this.pinningCount--;
      this.cursorAt(partition).copied.delete(offset);
      this.group.noteUnpinned(this.cursorAt(partition));
    }
  }

  /** The copy, and the group's state without the offset, go into one commit. */
  private move(failed: Failed): void {
    const { group, host } = this;
    const { wait, at, tally } = failed;
    const { cursor, track, position } = group.locate(failed.track, failed.position);
    const isFirst = track !== cursor.copies;
    host.pace.count();
    group.takeBack(cursor);
    if (group.isStopped) {
      group.putBack(cursor, track, position);
      return;
    }
    const partition = cursor.partition.number;
    const place = isFirst ? { partition, offset: position, isRedriven: false } : placeIn(track, position);
    const stored = track.content(position);
    const copy = isFirst ? withPosition(host.editor, stored, partition, position) : host.editor.clone(stored);
    if (isFirst) cursor.finish(position);
    else this.finish(track, position);
    group.saveWithCommit();
    if (wait === EXHAUSTED) this.park(withGroup(copy, group.name as string));
    else {
      this.pin(place);
      this.fillRow(copy, place, tally).enqueuedAt = at + wait;
      this.timetable.add(copy, true, host.context.clock.now());
    }
  }

  private park(letter: Content): void {
    if (this.held.isWaitingForRoom || this.offer(letter) !== 'taken')
      this.held.add(letter, 'delivery_limit', true);
  }

  private offer(letter: Content): Arrival {
    const arrival = this.host.intake.offerDeadLetter(this.format, letter, 'delivery_limit', true);
    if (arrival !== 'taken') return arrival;
    this.group.counts.parked++;
    this.group.saveWithCommit();
    return arrival;
  }

  private bringBack(bucket: Track, position: number): void {
    const copy = this.host.editor.clone(bucket.content(position));
    this.makeReady(copy, placeIn(bucket, position), bucket.returns(position));
    bucket.settle(position, false);
  }

  private makeReady(copy: Message, place: Place, tally: number): Track {
    const { group, host } = this;
    const cursor = this.cursorAt(place.partition);
    const track =
      cursor.copies ??
      group.attachCopies(cursor, host.createTrack(sideTrackId(this.id, Role.retried, place.partition), true));
    track.append(this.fillRow(copy, place, tally));
    group.wake([cursor.partition]);
    return track;
  }

  private fillRow(copy: Message, place: Place, tally: number): Message {
    copy.ttl = encodePlace(place);
    copy.returns = tally;
    return this.host.intake.stamp(copy);
  }
}

export function parkingQueueOf({ stream, name }: ReaderGroup): string {
  return parkingQueueName(`${stream.queue.name}.${name}`);
}

function* readyIn(track: Track): Generator<number> {
  for (let position = track.nextReady(0); position < track.tail; position = track.nextReady(position + 1))
    yield position;
}
