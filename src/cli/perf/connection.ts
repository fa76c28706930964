import type { Socket } from 'node:net';
import type { Chunk } from '../../base/chunk.js';
import { codeOf, messageOf } from '../../base/errors.js';
import { FrameType, PROTOCOL_HEADER } from '../../protocols/amqp/codec/frame.js';
import { FrameParser, type FrameSink } from '../../protocols/amqp/codec/frame-parser.js';
import { FrameWriter } from '../../protocols/amqp/codec/frame-writer.js';
import { decodeMethod } from '../../protocols/amqp/codec/method-codec.js';
import type { Fields, FieldsToSend, Method, MethodName } from '../../protocols/amqp/codec/method-table.js';
import type { Endpoint } from './endpoint.js';
import { openSocket } from './socket.js';

/** The broker closed a channel or the connection. */
export class ClosedByBroker extends Error {
  override readonly name = 'ClosedByBroker';
  readonly replyCode: number;

  constructor(scope: 'channel' | 'connection', { replyCode, replyText }: Fields<'channel.close'>) {
    super(`the broker closed the ${scope}: ${replyCode} ${replyText}`);
    this.replyCode = replyCode;
  }
}

/** Takes the frames that come once per message, before the general decoder sees them. */
export interface TrafficSink {
  /** Returns whether it took the frame. The bytes are gone after the call. */
  takeFrame(type: number, channel: number, chunk: Chunk, start: number, end: number): boolean;
  afterRead(): void;
}

type RequestName = { [Name in MethodName]: `${Name}-ok` extends MethodName ? Name : never }[MethodName];
type ReplyName<Name extends RequestName> = `${Name}-ok` & MethodName;

interface AwaitedMethod {
  name: MethodName;
  resolve(fields: unknown): void;
  reject(error: unknown): void;
  timer: NodeJS.Timeout;
}

/** The client's end of a connection. It makes one call at a time, and any refusal ends it. */
export class Connection implements FrameSink {
  readonly writer = new FrameWriter();
  traffic: TrafficSink | undefined;
  /** Why the broker has stopped reading, while it has. */
  blockedBy: string | undefined;

  private readonly parser = new FrameParser(this);
  private readonly socket: Socket;
  private awaited: AwaitedMethod | undefined;
  private heartbeats: NodeJS.Timeout | undefined;
  private hasConnected = false;
  private endedBy: unknown;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly timeoutMs: number,
    private readonly onFailure: (error: unknown) => void,
  ) {
    this.socket = openSocket(endpoint, (bytes) => this.read(bytes));
    this.socket.once(endpoint.isTls ? 'secureConnect' : 'connect', () => {
      this.hasConnected = true;
    });
    this.socket.on('error', (error) => this.lose(String(codeOf(error) ?? messageOf(error))));
    this.socket.on('close', () => this.lose('closed without a reason'));
    this.socket.write(PROTOCOL_HEADER);
  }

  call<Name extends RequestName>(
    channel: number,
    name: Name,
    fields: FieldsToSend<Name>,
  ): Promise<Fields<ReplyName<Name>>> {
    this.send(channel, name, fields);
    return this.expect(`${name}-ok` as ReplyName<Name>);
  }

  expect<Name extends MethodName>(name: Name): Promise<Fields<Name>> {
    if (this.endedBy) return Promise.reject(this.endedBy);
    return new Promise((resolve, reject) => {
      const giveUp = (): void => this.lose(`no ${name} within ${this.timeoutMs / 1000} s`);
      this.awaited = { name, resolve, reject, timer: setTimeout(giveUp, this.timeoutMs) };
    });
  }

  send<Name extends MethodName>(channel: number, name: Name, fields: FieldsToSend<Name>): void {
    this.writer.method(channel, name, fields);
    this.flush();
  }

  /** Sends whole frames that are already encoded. They must not change until `onWritten`. */
  sendFrames(frames: Buffer, onWritten: () => void): void {
    this.socket.write(frames, onWritten);
  }

  flush(): void {
    if (this.writer.pendingBytes === 0) return;
    this.socket.cork();
    for (const bytes of this.writer.take()) this.socket.write(bytes);
    this.socket.uncork();
  }

  sendHeartbeatsEvery(intervalMs: number): void {
    if (this.endedBy) return;
    this.heartbeats = setInterval(() => {
      this.writer.heartbeat();
      this.flush();
    }, intervalMs);
  }

  async close(): Promise<void> {
    await this.call(0, 'connection.close', { replyCode: 200 });
  }

  destroy(reason: unknown): void {
    this.endedBy ??= reason;
    clearInterval(this.heartbeats);
    this.socket.destroy();
    this.takeAwaited()?.reject(reason);
  }

  onFrame(type: number, channel: number, chunk: Chunk, start: number, end: number): boolean {
    if (this.traffic?.takeFrame(type, channel, chunk, start, end)) return true;
    if (type === FrameType.method) this.onMethod(decodeMethod(chunk.bytes, start, end));
    return true;
  }

  private read(bytes: Buffer): void {
    try {
      this.parser.push(bytes);
      this.flush();
      this.traffic?.afterRead();
    } catch (error) {
      const isStranger = this.awaited?.name === 'connection.start';
      this.fail(isStranger ? new Error(`${this.endpoint.label} does not speak AMQP 0-9-1`) : error);
    }
  }

  private onMethod({ name, fields }: Method): void {
    switch (name) {
      case 'connection.close':
        this.send(0, 'connection.close-ok', {});
        throw new ClosedByBroker('connection', fields);
      case 'channel.close':
        throw new ClosedByBroker('channel', fields);
      case 'basic.nack':
        throw new Error(`the broker nacked message ${fields.deliveryTag}`);
      case 'basic.cancel':
        throw new Error('the broker cancelled a consumer: was its queue deleted?');
      case 'connection.blocked':
        this.blockedBy = fields.reason;
        return;
      case 'connection.unblocked':
        this.blockedBy = undefined;
        return;
    }
    if (name !== this.awaited?.name) throw new Error(`the broker sent an unexpected ${name}`);
    this.takeAwaited()?.resolve(fields);
    if (name === 'connection.close-ok') this.destroy(new Error('the connection is closed'));
  }

  private takeAwaited(): AwaitedMethod | undefined {
    const { awaited } = this;
    this.awaited = undefined;
    clearTimeout(awaited?.timer);
    return awaited;
  }

  private lose(detail: string): void {
    const what = this.hasConnected ? 'lost the connection to' : 'cannot connect to';
    this.fail(new Error(`${what} ${this.endpoint.label}: ${detail}`));
  }

  private fail(error: unknown): void {
    if (this.endedBy) return;
    this.destroy(error);
    this.onFailure(error);
  }
}
