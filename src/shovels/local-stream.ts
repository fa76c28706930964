import { Duplex } from 'node:stream';

const READ_SIZE = 64 * 1024;

type Done = (error?: Error | null) => void;

/** One end of a connection within the process. As with a socket, a write arrives in a later turn, as a copy, and waits for the reader. */
export class LocalStream extends Duplex {
  private other: LocalStream = this;
  /** The other end's write, which waits for this one to read. */
  private onRoom: Done | undefined;

  static pair(): [LocalStream, LocalStream] {
    const options = { allowHalfOpen: false, highWaterMark: READ_SIZE };
    const [first, second] = [new LocalStream(options), new LocalStream(options)];
    first.other = second;
    second.other = first;
    return [first, second];
  }

  override _read(): void {
    const { onRoom } = this;
    this.onRoom = undefined;
    if (onRoom) process.nextTick(onRoom);
  }

  override _writev(writes: { chunk: Buffer }[], done: Done): void {
    setImmediate(() => {
      const { other } = this;
      if (this.destroyed || other.destroyed) return done();
      let hasRoom = true;
      for (const { chunk } of writes) {
        for (let at = 0; at < chunk.length; at += READ_SIZE)
          hasRoom = other.push(Buffer.from(chunk.subarray(at, at + READ_SIZE)));
      }
      if (hasRoom) done();
      else other.onRoom = done;
    });
  }

  override _final(done: Done): void {
    this.other.push(null);
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    // After a clean end, the other end has yet to read the last bytes.
    if (!this.writableFinished) this.other.destroy(new Error('the connection was closed'));
    this._read();
    done(error);
  }
}
