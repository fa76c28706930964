import { bodyFrame, FRAME_OVERHEAD, headerFrame, methodFrame } from './frames.ts';
import { methodName } from './methods.ts';
import type { RawConnection } from './raw-connection.ts';

/** Reads commands strictly in order, so anything unexpected in between fails the test. */
export class RawChannel {
  constructor(
    readonly connection: RawConnection,
    readonly id: number,
  ) {}

  send(method: string, fields?: object) {
    this.connection.write(methodFrame(this.id, method, fields));
  }

  publish(fields: object, body: string | Buffer = 'body', properties = {}) {
    const bytes = Buffer.from(body);
    const step = this.connection.frameMax - FRAME_OVERHEAD;
    const frames = [
      methodFrame(this.id, 'basic.publish', fields),
      headerFrame(this.id, bytes.length, properties),
    ];
    for (let at = 0; at < bytes.length; at += step)
      frames.push(bodyFrame(this.id, bytes.subarray(at, at + step)));
    this.connection.write(Buffer.concat(frames));
  }

  next() {
    return this.connection.next(this.id);
  }

  async expect(method: string) {
    const command = await this.next();
    if (command.method !== method) {
      throw new Error(`expected ${method}, got ${command.method} ${command.text ?? ''}`);
    }
    return command;
  }

  /** Sends a method and expects its -ok. */
  call(method: string, fields?: object) {
    this.send(method, fields);
    return this.expect(`${method}-ok`);
  }

  /** Sends a method and gives whatever comes next. */
  reply(method: string, fields?: object) {
    this.send(method, fields);
    return this.next();
  }

  /** Proves that the channel is open and that nothing else was on its way. */
  roundTrip() {
    return this.reply('exchange.declare', { exchange: 'amq.direct', passive: true });
  }

  /** Sends a method and gives the error that it causes. */
  refusal(method: string, fields?: object) {
    this.send(method, fields);
    return this.error();
  }

  /** Expects a close and answers it. A closed channel is opened again, so a test can go on using it. */
  async error() {
    const { method, code, text, classId, methodId } = await this.next();
    if (method === 'channel.close') {
      this.send('channel.close-ok');
      await this.call('channel.open');
    } else if (method === 'connection.close') {
      this.connection.control.send('connection.close-ok');
    } else {
      throw new Error(`expected a close, got ${method}`);
    }
    const cause = classId === 0 && methodId === 0 ? 'none' : methodName(classId, methodId);
    return { scope: method.split('.')[0], code, text, cause };
  }
}
