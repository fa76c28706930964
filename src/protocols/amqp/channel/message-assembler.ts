import { Chunk, EMPTY_CHUNK } from '../../../base/chunk.js';
import { BrokerError, preconditionFailed } from '../../../base/errors.js';
import { MAX_BODY_SIZE, Message } from '../../../message/message.js';
import type { UnfinishedBytes } from '../../common/unfinished-bytes.js';
import { CONTENT_HEAD_SIZE } from '../codec/frame.js';
import { PUBLISH_ADDRESS_OFFSET, readBodySize, readPublishFlags } from '../codec/hot-methods.js';

/** A partial message's buffer is at most this many times the bytes received, whatever size was announced. */
const GROWTH = 8;

type Expected = 'method' | 'content header' | 'content body';

/**
 * Puts a message together from its publish, header and body frames. When they all lie in one read,
 * as most do, the message just points into it. Otherwise it is gathered in a buffer of its own.
 */
export class MessageAssembler {
  /** The flags of the current publish. */
  flags = 0;

  private expected: Expected = 'method';
  private addressChunk = EMPTY_CHUNK;
  private addressStart = 0;
  private addressEnd = 0;
  private propertiesChunk = EMPTY_CHUNK;
  private propertiesStart = 0;
  private propertiesEnd = 0;
  private bodyLeft = 0;
  private gathered = EMPTY_CHUNK;
  private gatheredSize = 0;

  constructor(private readonly unfinished: UnfinishedBytes) {}

  expect(frame: Expected): void {
    if (frame === this.expected) return;
    const wanted = this.expected === 'content header' ? 'content header for class 60' : this.expected;
    const got = this.expected === 'method' ? frame : `non ${this.expected}`;
    throw new BrokerError('UNEXPECTED_FRAME', `expected ${wanted}, got ${got} frame instead`);
  }

  onPublish(chunk: Chunk, start: number, end: number): void {
    this.flags = readPublishFlags(chunk, start, end);
    this.addressChunk = chunk;
    this.addressStart = start + PUBLISH_ADDRESS_OFFSET;
    this.addressEnd = end - 1;
    this.expected = 'content header';
  }

  /** Returns the message if it has no body. */
  onHeader(chunk: Chunk, start: number, end: number): Message | undefined {
    this.expect('content header');
    const size = readBodySize(chunk, start, end);
    if (size > MAX_BODY_SIZE) {
      throw preconditionFailed(`message size ${size} is larger than configured max size ${MAX_BODY_SIZE}`);
    }
    this.propertiesChunk = chunk;
    this.propertiesStart = start + CONTENT_HEAD_SIZE;
    this.propertiesEnd = end;
    this.bodyLeft = size;
    this.expected = 'content body';
    return size === 0 ? this.onBody(chunk, end, end) : undefined;
  }

  /** Returns the message once it is whole. */
  onBody(chunk: Chunk, start: number, end: number): Message | undefined {
    this.expect('content body');
    this.bodyLeft -= end - start;
    if (this.bodyLeft < 0)
      throw new BrokerError('FRAME_ERROR', 'the body is longer than its header announced');

    const { addressStart, addressEnd, propertiesStart, propertiesEnd } = this;
    if (this.bodyLeft === 0 && this.gatheredSize === 0 && chunk === this.addressChunk) {
      this.endMessage();
      return new Message(
        chunk,
        addressStart,
        addressEnd,
        propertiesStart,
        propertiesEnd,
        start,
        end,
      ).inspect();
    }
    this.gather(chunk, start, end);
    if (this.bodyLeft > 0) return undefined;
    const { gathered, gatheredSize } = this;
    this.reset();
    return Message.contiguous(
      gathered,
      addressEnd - addressStart,
      propertiesEnd - propertiesStart,
      gatheredSize,
    );
  }

  /** Copies the frames received so far, so that a half-sent message does not keep whole socket reads in memory. */
  copyPartialMessage(): void {
    if (this.expected === 'content header') {
      const address = Chunk.allocate(this.addressEnd - this.addressStart);
      this.addressEnd = this.addressChunk.copyTo(this.addressStart, this.addressEnd, address, 0);
      this.addressStart = 0;
      this.addressChunk = address;
    } else if (this.expected === 'content body') {
      this.gather(EMPTY_CHUNK, 0, 0);
      this.addressChunk = this.propertiesChunk = EMPTY_CHUNK;
    }
  }

  reset(): void {
    this.unfinished.remove(this.gathered.bytes.length);
    this.gathered = EMPTY_CHUNK;
    this.gatheredSize = 0;
    this.endMessage();
  }

  private endMessage(): void {
    this.expected = 'method';
    this.addressChunk = this.propertiesChunk = EMPTY_CHUNK;
  }

  private gather(chunk: Chunk, start: number, end: number): void {
    if (this.gatheredSize === 0) {
      const { addressStart, addressEnd, propertiesStart, propertiesEnd } = this;
      this.makeRoom(addressEnd - addressStart + propertiesEnd - propertiesStart + end - start);
      const at = this.addressChunk.copyTo(addressStart, addressEnd, this.gathered, 0);
      this.gatheredSize = this.propertiesChunk.copyTo(propertiesStart, propertiesEnd, this.gathered, at);
    }
    this.makeRoom(this.gatheredSize + end - start);
    this.gatheredSize = chunk.copyTo(start, end, this.gathered, this.gatheredSize);
  }

  private makeRoom(size: number): void {
    const { gathered } = this;
    if (size <= gathered.bytes.length) return;
    const capacity = Math.min(size * GROWTH, size + this.bodyLeft);
    this.unfinished.add(capacity - gathered.bytes.length);
    this.gathered = Chunk.allocate(capacity);
    gathered.copyTo(0, this.gatheredSize, this.gathered, 0);
  }
}
