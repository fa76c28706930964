import { METHODS } from '../../../../src/protocols/amqp/codec/method-table.js';
import { BODY, type Frame, HEADER, HEARTBEAT, header, METHOD, method, NOTHING } from '../inputs/frames.js';
import { mutate } from '../inputs/mutate.js';
import type { Random } from '../inputs/random.js';

const METHOD_NAMES = Object.keys(METHODS);
const CHANNELS = [0, 0, 1, 1, 2, 3, 4, 2047, 2048, 65_535];
const BODY_SIZES = [0n, 1n, 2n ** 27n, 2n ** 27n + 1n, 2n ** 32n, 2n ** 64n - 1n];

/** Spoils a run of frames in one way. They can still be told apart. */
export function disorder(random: Random, frames: Frame[]): Frame[] {
  const at = random.below(frames.length);
  const frame = frames[at];
  const channel = random.pick(CHANNELS);
  switch (random.below(12)) {
    case 0:
      return frames.toSpliced(at, 1);
    case 1:
      return frames.toSpliced(at, 0, frame);
    case 2:
      return frames.toSpliced(at, 1).toSpliced(random.below(frames.length), 0, frame);
    case 3:
      return frames.with(at, { ...frame, channel });
    case 4:
      return frames.with(at, { ...frame, type: random.pick([METHOD, HEADER, BODY, HEARTBEAT]) });
    case 5:
      return frames.toSpliced(at, 0, method(channel, random.pick(METHOD_NAMES)));
    case 6:
      return frames.toSpliced(at, 0, { type: HEARTBEAT, channel, payload: NOTHING });
    case 7: {
      const announce = [
        method(frame.channel, 'basic.publish'),
        header(frame.channel, random.pick(BODY_SIZES)),
      ];
      return frames.toSpliced(at, 0, ...announce);
    }
    default:
      return frames.with(at, { ...frame, payload: mutate(random, frame.payload) });
  }
}

/** Merges the frames of several channels, each in its own order. */
export function interleave(random: Random, runs: Frame[][]): Frame[] {
  const merged: Frame[] = [];
  for (let left = runs; left.length > 0; left = left.filter((run) => run.length > 0))
    merged.push(...random.pick(left).splice(0, 1 + random.below(6)));
  return merged;
}
