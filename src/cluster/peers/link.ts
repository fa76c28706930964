import type { Duplex } from 'node:stream';
import { Condition } from '../../base/condition.js';

/** The size of the whole frame (uint32), and its kind. */
export const FRAME_HEAD_SIZE = 5;
export const FrameKind = { json: 0, commit: 1, records: 2 } as const;

/** A Node stream keeps its buffer as large as the largest read, so larger frames are read in parts. */
const LARGEST_READ = 4 * 1024 * 1024;

/** Fills in the head, for which `frame` has left room. */
export function sealFrame(frame: Buffer, kind: number): Buffer {
  frame.writeUInt8(kind, frame.writeUInt32BE(frame.length));
  return frame;
}

export function kindOf(frame: Buffer): number {
  return frame.readUInt8(4);
}

export function parseJsonFrame<T>(frame: Buffer): T {
  return JSON.parse(frame.toString('utf8', FRAME_HEAD_SIZE));
}

/** Frames between two nodes. They are read only on demand, so a slow reader holds the sender back. */
export class Link {
  private readonly activity = new Condition();
  private readonly onActivity = (): void => this.activity.notify();
  private failure: Error | undefined;

  constructor(readonly socket: Duplex) {
    socket.on('error', (error) => (this.failure = error));
    socket.on('readable', this.onActivity).on('drain', this.onActivity).on('close', this.onActivity);
  }

  get isClosed(): boolean {
    return this.socket.destroyed;
  }

  send(message: object): void {
    const frame = Buffer.from(' '.repeat(FRAME_HEAD_SIZE) + JSON.stringify(message));
    this.socket.write(sealFrame(frame, FrameKind.json));
  }

  /** Resolves when the peer can take more. */
  async sendFrames(frames: readonly Buffer[]): Promise<void> {
    for (const frame of frames) this.socket.write(frame);
    while (this.socket.writableNeedDrain) await this.activity.next();
    if (this.isClosed) throw this.endError();
  }

  async receive<T>(): Promise<T> {
    return parseJsonFrame(await this.read());
  }

  /** The next frame, including its head. */
  async read(): Promise<Buffer> {
    const size = this.sizeFrom(await this.take(FRAME_HEAD_SIZE));
    if (size <= LARGEST_READ) return this.take(size);
    const frame = Buffer.allocUnsafe(size);
    for (let at = 0; at < size; ) at += (await this.take(Math.min(size - at, LARGEST_READ))).copy(frame, at);
    return frame;
  }

  /** The next frame, if all of it has arrived. */
  poll(): Buffer | undefined {
    if (this.socket.readableLength < FRAME_HEAD_SIZE) return undefined;
    const size = this.sizeFrom(this.socket.read(FRAME_HEAD_SIZE));
    return size <= this.socket.readableLength ? this.socket.read(size) : undefined;
  }

  /** Gives the socket over to another protocol, with the bytes that have not been read. */
  detach(): Duplex {
    return this.socket
      .off('readable', this.onActivity)
      .off('drain', this.onActivity)
      .off('close', this.onActivity);
  }

  /** Closes once what was sent has gone out. */
  end(): void {
    this.detach().end().resume();
  }

  close(): void {
    this.socket.destroy();
  }

  /** Reads the size from a frame's head, and puts the head back. */
  private sizeFrom(head: Buffer): number {
    this.socket.unshift(head);
    return head.readUInt32BE();
  }

  private async take(size: number): Promise<Buffer> {
    for (;;) {
      const bytes: Buffer | null = this.socket.read(size);
      if (bytes?.length === size) return bytes;
      if (bytes || this.isClosed) throw this.endError();
      await this.activity.next();
    }
  }

  private endError(): Error {
    this.close();
    return this.failure ?? new Error('the connection has closed');
  }
}
