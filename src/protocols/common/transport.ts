import { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import { type Scheduler, Task } from '../../base/scheduler.js';
import type { OutputBuffer } from './output-buffer.js';

/** Output is written early at this size, so that the peer can start on it and congestion is seen. */
const FLUSH_AT = 128 * 1024;
/** After this long on its input, the other connections get their turn. Node alone would read 2 MiB. */
const READ_MS_PER_TURN = 2;
/** With this much that the kernel would not take, deliveries stop. */
const CONGESTED_AT = 64 * 1024;
/** With this much more on top, which can only be replies, reading stops too. */
const MOST_UNREAD_REPLIES = 16 * 1024 * 1024;
/** In a row. A peer that only publishes is acknowledged at once without them. */
const MOST_PROMPTS = 8;
/** How long a peer gets to read our last words and close its side. */
const LINGER_MS = 3000;

/** What a transport talks to: first the handshake, then the connection. */
export interface Endpoint {
  /** The frames of one read have been handled. */
  onReadEnd(): void;
  /** The stream cannot be followed any more. */
  onBadStream(error: unknown): void;
  onDrain(): void;
  /** May come more than once. */
  onClosed(): void;
}

/** Cuts bytes into frames for the endpoint. It stalls at one that is not taken, until `resume`. */
export interface Parser {
  readonly isStalled: boolean;
  push(bytes: Buffer): void;
  resume(): void;
  /** The bytes from the first frame that it has not passed on. */
  unreadBytes(): Buffer;
}

/** Frames over any Duplex, with back-pressure in both directions. */
export abstract class Transport<Writer extends OutputBuffer = OutputBuffer> {
  abstract endpoint: Endpoint;
  abstract readonly parser: Parser;
  /** The peer is not reading as fast as we write. */
  isCongested = false;
  readonly bytes = { received: 0, sent: 0 };
  /** Cleared by the heartbeat timer. */
  hasRead = false;
  hasWritten = false;

  /** The peer holds small writes back until TCP has acknowledged the last, and always reads. */
  needsPrompts = false;
  private readonly flushing = new Task(() => this.flush());
  private readonly holds = new Set<object>();
  protected isHeld = false;
  private releaseOutputHold: (() => void) | undefined;
  private replyLimit = 0;
  private msSinceYield = 0;
  private promptsLeft = 0;
  private isInputAnswered = true;
  private readonly prompting = new Task(() => this.prompt());
  protected ignoresInput = false;
  private hasEnded = false;
  private isClosed = false;
  private linger: NodeJS.Timeout | undefined;

  constructor(
    private readonly stream: Duplex,
    private readonly scheduler: Scheduler,
    private readonly writer: Writer,
  ) {
    stream.on('data', (bytes: Buffer) => this.receive(bytes));
    stream.on('drain', () => this.drained());
    stream.on('close', () => this.closed());
  }

  /** Whether the broker, and not the peer, is the reason that nothing is read. */
  get isHeldByBroker(): boolean {
    return this.holds.size > (this.releaseOutputHold ? 1 : 0);
  }

  /** What is written here leaves at the end of the turn. */
  output(): Writer {
    this.scheduler.scheduleOutput(this.flushing);
    return this.writer;
  }

  flushIfFull(): void {
    if (this.writer.pendingBytes >= FLUSH_AT) this.flush();
  }

  flush(): void {
    const { stream } = this;
    this.bytes.sent += this.writer.pendingBytes;
    const buffers = this.writer.take();
    if (buffers.length === 0 || this.hasEnded || !stream.writable) return;
    this.hasWritten = this.isInputAnswered = true;
    if (this.needsPrompts) this.promptsLeft = MOST_PROMPTS;
    // Corking has a cost of its own.
    if (buffers.length > 1) stream.cork();
    for (const buffer of buffers) stream.write(buffer);
    stream.uncork();

    // A socket has copied what it no longer holds. Other streams may pass the same buffer on.
    if (stream.writableLength === 0 && stream instanceof Socket) this.writer.rewind();
    if (this.isCongested) {
      if (stream.writableLength > this.replyLimit) this.releaseOutputHold ??= this.hold();
    } else if (stream.writableNeedDrain && stream.writableLength > CONGESTED_AT) {
      this.isCongested = true;
      this.replyLimit = stream.writableLength + MOST_UNREAD_REPLIES;
    }
  }

  shrink(): void {
    this.writer.shrink();
  }

  receive(bytes: Buffer): void {
    this.hasRead = true;
    this.bytes.received += bytes.length;
    if (this.ignoresInput) return;
    const startedAt = performance.now();
    this.parse(bytes);
    if (this.promptsLeft > 0) this.scheduler.scheduleOutput(this.prompting);
    this.isInputAnswered = false;
    this.msSinceYield += performance.now() - startedAt;
    if (this.msSinceYield < READ_MS_PER_TURN) return;
    this.msSinceYield = 0;
    this.scheduler.schedule(new Task(this.hold()));
  }

  /** Stops taking frames until the returned function is called, which must be outside a frame's handling. */
  hold(): () => void {
    const hold = {};
    this.holds.add(hold);
    this.isHeld = true;
    this.stream.pause();
    return () => {
      if (this.holds.delete(hold) && this.holds.size === 0) this.resume();
    };
  }

  /** For a closing connection, which has to read on to the client's answer. */
  dropHolds(): void {
    if (!this.isHeld) return;
    const release = this.hold();
    for (const hold of [...this.holds].slice(0, -1)) this.holds.delete(hold);
    queueMicrotask(release);
  }

  /** Leaves the stream to someone else, and returns what it had read in advance. */
  detach(): Buffer {
    this.flush();
    this.ignoresInput = true;
    this.holds.clear();
    return this.parser.unreadBytes();
  }

  /** Sends what is written and closes. Input is read and dropped, since leaving it unread would reset the stream. */
  end(): void {
    if (this.sendLast()) this.closeOurSide();
  }

  /** Like `end`, but the peer gets a moment to close first. Some clients report an earlier close as an error. */
  endAfterPeer(): void {
    if (this.sendLast()) this.linger = setTimeout(() => this.closeOurSide(), LINGER_MS);
  }

  destroy(): void {
    this.ignoresInput = true;
    if (this.isClosed) this.reportClosed();
    else this.stream.destroy();
  }

  /** Tells whether the stream is still to be closed. */
  private sendLast(): boolean {
    if (this.ignoresInput) return false;
    this.ignoresInput = true;
    this.flush();
    this.hasEnded = true;
    if (this.isClosed) this.reportClosed();
    else this.stream.resume();
    return !this.isClosed;
  }

  private closeOurSide(): void {
    this.stream.end();
    this.linger = setTimeout(() => this.destroy(), LINGER_MS);
  }

  private resume(): void {
    this.isHeld = false;
    if (!this.ignoresInput) this.parse(undefined);
    if (this.isHeld) return;
    if (this.isClosed) this.reportClosed();
    else this.stream.resume();
  }

  private parse(bytes: Buffer | undefined): void {
    try {
      if (bytes) this.parser.push(bytes);
      else this.parser.resume();
      this.endpoint.onReadEnd();
    } catch (error) {
      this.endpoint.onBadStream(error);
    }
  }

  /**
   * After an answer, TCP delays its next acknowledgement by 40 ms in the hope of another to go with.
   * Input that has no answer therefore gets a heartbeat.
   */
  private prompt(): void {
    if (this.isInputAnswered || this.writer.pendingBytes > 0 || this.isCongested) return;
    const promptsLeft = this.promptsLeft - 1;
    this.writer.heartbeat();
    this.flush();
    this.promptsLeft = promptsLeft;
  }

  private drained(): void {
    if (!this.isCongested) return;
    this.isCongested = false;
    this.endOutputHold();
    this.endpoint.onDrain();
  }

  private endOutputHold(): void {
    const release = this.releaseOutputHold;
    this.releaseOutputHold = undefined;
    release?.();
  }

  private closed(): void {
    clearTimeout(this.linger);
    this.isClosed = true;
    this.isCongested = true;
    this.endOutputHold();
    // Frames that arrived before the close still count, so a held transport gets a moment to handle them.
    if (this.ignoresInput || !this.parser.isStalled) this.reportClosed();
    else this.linger = setTimeout(() => this.reportClosed(), LINGER_MS);
  }

  private reportClosed(): void {
    clearTimeout(this.linger);
    this.ignoresInput = true;
    this.endpoint.onClosed();
  }
}
