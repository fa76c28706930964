import { generate, type Packet } from 'mqtt-packet';
import type { Chunk } from '../../base/chunk.js';
import type { Content } from '../../message/content.js';
import { OutputBuffer } from '../common/output-buffer.js';

/** The first bytes of the packets that are only an id and a reason. */
export const Ack = { puback: 0x40, pubrec: 0x50, pubrel: 0x62, pubcomp: 0x70 } as const;

const PUBLISH = 0x30;
const LONGEST_HEAD = 5 + 2 + 2 + 1;

/** Packs an ack into one number, so that thousands can wait for a commit cheaply. */
export function ackOf(kind: number, id: number, reason = 0): number {
  return (kind << 24) | (reason << 16) | id;
}

export function publishFlags(qos: number, isRetained: boolean, isRepeat: boolean): number {
  return (isRepeat && qos > 0 ? 8 : 0) | (qos << 1) | Number(isRetained);
}

/** Encodes acks and publishes without properties itself, for speed, and all other packets with `mqtt-packet`. */
export class PacketWriter extends OutputBuffer {
  version = 4;

  /** MQTT has no heartbeat from the server. */
  heartbeat(): void {}

  packet(packet: Packet): void {
    this.raw(this.encode(packet));
  }

  encode(packet: Packet): Buffer {
    return generate(packet, { protocolVersion: this.version });
  }

  ack(ack: number): void {
    const reason = this.version === 5 ? (ack >> 16) & 0xff : 0;
    this.makeRoom(5);
    const { at } = this;
    const { view } = this.buffer;
    view.setUint32(at, (ack & 0xff00ffff) | ((reason === 0 ? 2 : 3) << 16));
    view.setUint8(at + 4, reason);
    this.advanceTo(at + (reason === 0 ? 4 : 5));
  }

  /** An upper bound on the size that `publish` writes. It is at most three bytes too high. */
  mostSizeOf(topic: Chunk, content: Content): number {
    return LONGEST_HEAD + topic.bytes.length + content.bodySize;
  }

  /** @param id zero at QoS 0 */
  publish(flags: number, topic: Chunk, id: number, content: Content): void {
    const topicSize = topic.bytes.length;
    const hasProperties = this.version === 5;
    this.makeRoom(LONGEST_HEAD + topicSize);
    const { view } = this.buffer;
    view.setUint8(this.at, PUBLISH | flags);
    let at = this.writeVarint(
      this.at + 1,
      2 + topicSize + (id === 0 ? 0 : 2) + Number(hasProperties) + content.bodySize,
    );
    view.setUint16(at, topicSize);
    at = topic.copyTo(0, topicSize, this.buffer, at + 2);
    if (id !== 0) view.setUint16(at, id);
    if (id !== 0) at += 2;
    if (hasProperties) view.setUint8(at++, 0);
    this.advanceTo(at);
    this.body(content.chunk, content.bodyStart, content.bodyEnd);
  }

  private writeVarint(start: number, value: number): number {
    const { view } = this.buffer;
    let at = start;
    let rest = value;
    for (; rest > 0x7f; rest >>= 7) view.setUint8(at++, rest | 0x80);
    view.setUint8(at, rest);
    return at + 1;
  }
}
