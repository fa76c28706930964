import { Framing } from '../common/framing.js';

const LF = 0x0a;
const HEAD_END = '\n\n';
const FRAME_END = '\0\n';

/** Relies on what `FrameWriter` sends: every frame that has a body has a content-length. */
export class RelayedFrames extends Framing {
  protected endOfFrame(bytes: Buffer, start: number): number {
    if (bytes[start] === LF) return start + 1;
    const headEnd = bytes.indexOf(HEAD_END, start);
    if (headEnd < 0) return bytes.length + 1;
    const [, bodySize = 0] = /\ncontent-length:(\d+)/.exec(bytes.toString('latin1', start, headEnd)) ?? [];
    return headEnd + HEAD_END.length + Number(bodySize) + FRAME_END.length;
  }
}
