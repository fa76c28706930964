import { Chunk, EMPTY_CHUNK } from '../../base/chunk.js';
import type { OutputBuffer } from './output-buffer.js';
import { type Endpoint, type Parser, Transport } from './transport.js';
import { UnfinishedBytes } from './unfinished-bytes.js';

/** The rest of the packet has not arrived. */
export const INCOMPLETE = -1;
/** The packet is whole, but reading is paused. */
export const STALLED = -2;

/** A partial packet's first bytes, up to this many, do not count against the limit on unfinished bytes. */
const UNCOUNTED = 256 * 1024;

export interface PacketEndpoint extends Endpoint {
  /**
   * Handles the packet at `start`, and returns the offset after it. After `INCOMPLETE` or `STALLED` it
   * is offered the same packet again, perhaps in another chunk.
   */
  read(chunk: Chunk, start: number, end: number): number;
}

/** Joins socket reads until an MQTT or STOMP packet is whole. */
export class PacketParser implements Parser {
  isStalled = false;

  private unfinished = new UnfinishedBytes();
  private chunk = EMPTY_CHUNK;
  private start = 0;
  private end = 0;
  private counted = 0;

  constructor(private readonly read: PacketEndpoint['read']) {}

  push(bytes: Buffer): void {
    if (this.start < this.end) this.append(bytes);
    else this.use(new Chunk(bytes), bytes.length, 0);
    if (!this.isStalled) this.resume();
  }

  resume(): void {
    this.isStalled = false;
    while (this.start < this.end) {
      const { chunk } = this;
      const next = this.read(chunk, this.start, this.end);
      if (chunk !== this.chunk) return;
      this.isStalled = next === STALLED;
      if (next < 0) return;
      this.start = next;
    }
    this.clear();
  }

  unreadBytes(): Buffer {
    return this.chunk.bytes.subarray(this.start, this.end);
  }

  /** Call after the login, so that partial packets count against the vhost's limit. */
  countIn(unfinished: UnfinishedBytes): void {
    this.counted = 0;
    this.unfinished = unfinished;
  }

  clear(): void {
    this.use(EMPTY_CHUNK, 0, 0);
  }

  /** A large packet's buffer doubles, so that it is copied about twice in all. */
  private append(bytes: Buffer): void {
    const rest = this.end - this.start;
    if (this.end + bytes.length > this.chunk.bytes.length) {
      const size = rest + Math.max(rest, bytes.length);
      const counted = Math.max(size - UNCOUNTED, 0);
      this.unfinished.add(counted);
      const larger = Chunk.allocate(size);
      this.use(larger, this.chunk.copyTo(this.start, this.end, larger, 0), counted);
    }
    this.end += bytes.copy(this.chunk.bytes, this.end);
  }

  private use(chunk: Chunk, end: number, counted: number): void {
    this.unfinished.remove(this.counted);
    this.counted = counted;
    this.chunk = chunk;
    this.start = 0;
    this.end = end;
  }
}

export class PacketTransport<Writer extends OutputBuffer> extends Transport<Writer> {
  endpoint!: PacketEndpoint;
  readonly parser = new PacketParser((chunk, start, end) => {
    if (this.ignoresInput) return end;
    return this.isPaused ? STALLED : this.endpoint.read(chunk, start, end);
  });
}
