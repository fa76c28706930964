import type { Message } from '../../message/message.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Services } from '../services.js';
import { type Role, sideNumberOf, sideTrackId } from './track-ids.js';

/** A queue's side tracks of one role, with the totals of what waits in them. */
export class SideTracks {
  /** It only grows, so a track's index in it can stand for the track. */
  readonly all: Track[] = [];
  count = 0;
  bytes = 0;

  private readonly byKey = new Map<number, Track>();

  constructor(
    private readonly services: Pick<Services, 'createTrack'>,
    private readonly queueId: number,
    private readonly role: Role,
  ) {}

  get(number: number, isDurable: boolean): Track {
    return (
      this.byKey.get(keyOf(number, isDurable)) ??
      this.adopt(this.services.createTrack(sideTrackId(this.queueId, this.role, number), isDurable))
    );
  }

  adopt(track: Track): Track {
    this.byKey.set(keyOf(sideNumberOf(track), track.isDurable), track);
    this.all.push(track);
    this.count += track.readyCount;
    this.bytes += track.readyBytes;
    return track;
  }

  /** Returns the message's position. */
  append(track: Track, message: Message): number {
    this.count++;
    this.bytes += message.bodySize;
    track.append(message);
    return track.tail - 1;
  }

  /** Takes the message out of the totals. The caller has to settle it. */
  take(track: Track, position: number): void {
    this.count--;
    this.bytes -= track.bodySize(position);
    track.take(position);
  }

  purge(): void {
    for (const track of this.all) track.purge();
    this.count = this.bytes = 0;
  }
}

function keyOf(number: number, isDurable: boolean): number {
  return number * 2 + Number(isDurable);
}
