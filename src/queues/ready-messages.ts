import type { Track } from '../storage/tracks/track.js';

const PRIORITIES = 256;

export function trackIdOf(queueId: number, priority: number): number {
  return queueId * PRIORITIES + priority;
}

export function queueIdOf(track: Pick<Track, 'id'>): number {
  return Math.floor(track.id / PRIORITIES);
}

export function priorityOf(track: Track): number {
  return track.id % PRIORITIES;
}

/** The messages of one priority: those that are stored durably, and the others, merged by their order. */
class Level {
  durable: Track | undefined = undefined;
  transient: Track | undefined = undefined;

  constructor(readonly priority: number) {}

  oldest(): Track | undefined {
    const { durable, transient } = this;
    if (!durable || durable.readyCount === 0)
      return transient && transient.readyCount > 0 ? transient : undefined;
    if (!transient || transient.readyCount === 0) return durable;
    return durable.order(durable.head) < transient.order(transient.head) ? durable : transient;
  }
}

/** A queue's tracks, and the order in which their messages leave. */
export class ReadyMessages {
  readonly tracks: Track[] = [];
  /** Highest priority first. */
  private readonly levels: Level[] = [];

  get count(): number {
    return this.total((track) => track.readyCount);
  }

  get bytes(): number {
    return this.total((track) => track.readyBytes);
  }

  /** When the oldest ready message came, or infinity. */
  get oldestAt(): number {
    return Math.min(
      ...this.tracks.filter((track) => track.readyCount > 0).map((track) => track.enqueuedAt(track.head)),
    );
  }

  total(measure: (track: Track) => number): number {
    let total = 0;
    for (const track of this.tracks) total += measure(track);
    return total;
  }

  find(priority: number, isDurable: boolean): Track | undefined {
    const level = this.level(priority);
    return isDurable ? level.durable : level.transient;
  }

  add(track: Track): Track {
    this.level(priorityOf(track))[track.isDurable ? 'durable' : 'transient'] = track;
    this.tracks.push(track);
    return track;
  }

  /** The track whose head is delivered next. Messages from the order `heldFrom` on are passed over. */
  next(heldFrom: number | undefined): Track | undefined {
    const { levels } = this;
    for (let index = 0; index < levels.length; index++) {
      const track = levels[index]?.oldest();
      if (track && (heldFrom === undefined || track.order(track.head) < heldFrom)) return track;
    }
    return undefined;
  }

  /** The track whose head is dropped first on overflow. */
  leastImportant(): Track | undefined {
    return this.levels.findLast((level) => level.oldest())?.oldest();
  }

  private level(priority: number): Level {
    const { levels } = this;
    let index = 0;
    for (; index < levels.length; index++) {
      const level = levels[index] as Level;
      if (level.priority === priority) return level;
      if (level.priority < priority) break;
    }
    const level = new Level(priority);
    levels.splice(index, 0, level);
    return level;
  }
}
