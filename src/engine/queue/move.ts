import type { Track } from '../../storage/tracks/track.js';
import type { Engine, MovePlan, MoveResult } from '../port/engine.js';
import type { Services } from '../services.js';
import type { MessageQueue } from './message-queue.js';

/** Counted as one for each message, and one for each KiB of it. */
const MOVED_PER_TURN = 4096;

interface Move {
  source: Pick<MessageQueue, 'name' | 'isDeleted' | 'readyCount' | 'dispatcher' | 'remove' | 'putBack'>;
  count: number;
  plan: MovePlan;
  user: string;
}

/** Each message leaves the source and enters its target in one step, and so in one commit. */
export async function moveReady(
  engine: Pick<Engine, 'publish' | 'barrier' | 'whileRunning'>,
  services: Pick<Services, 'pacer' | 'tracer'>,
  { source, count, plan, user }: Move,
): Promise<MoveResult> {
  const { pacer } = services;
  const skipped: { track: Track; position: number }[] = [];
  let moved = 0;
  let work = 0;
  let unreached = 0;
  try {
    for (let left = Math.min(count, source.readyCount); left > 0; ) {
      const paused =
        work > MOVED_PER_TURN
          ? new Promise<void>((resolve) => pacer.whenUncongested(resolve))
          : source.dispatcher.catchUp();
      const track = source.dispatcher.first();
      const waiting = paused ?? track?.load(track.head);
      if (waiting) {
        if (paused) work = 0;
        await engine.whileRunning(waiting);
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
      services.tracer?.moved(source, track.order(position), target.message, target.queue, user);
      source.remove(track, position);
      engine.publish(target.message.republished(track.isDurable), [target.queue]);
      moved++;
    }
  } finally {
    if (pacer.isRunning) for (const { track, position } of skipped) source.putBack(track, position);
  }
  await engine.barrier();
  return { moved, skipped: skipped.length + unreached };
}
