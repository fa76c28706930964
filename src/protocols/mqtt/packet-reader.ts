import { type Packet, parser } from 'mqtt-packet';
import type { Chunk } from '../../base/chunk.js';
import { messageOf } from '../../base/errors.js';
import { MqttError, malformed, Reason } from './reasons.js';
import type { UserProperty } from './user-properties.js';

export const PacketType = { connect: 1, publish: 3 } as const;

/** The limit for a packet other than PUBLISH, and for properties, since decoding does not yield. */
export const LARGEST_CONTROL = 256 * 1024;

const MORE = 0x80;
const LONGEST_VARINT = 4;

const USER_PROPERTY = 0x26;
/** The other properties of a publish or a will, by their ids: the size of each, or zero if a length comes first. */
const PROPERTY_SIZES: Record<number, number> = { 1: 1, 2: 4, 3: 0, 8: 0, 9: 0, 24: 4 };

/** Finds where packets end, and has `mqtt-packet` decode them. */
export class PacketReader {
  /** The offset after the length field that was read last. For `measure`, that is the start of the packet's body. */
  bodyStart = 0;
  private decoder: ReturnType<typeof parser> | undefined;

  constructor(public version: number) {}

  /** The offset after the packet, or undefined while it is incomplete. Throws at a length over `largest`. */
  measure(chunk: Chunk, start: number, end: number, largest: number): number | undefined {
    const size = this.readVarint(chunk, start + 1, end);
    if (size === undefined) return undefined;
    if (size > largest)
      throw new MqttError(
        Reason.tooLarge,
        `a packet of ${size} bytes is over the limit of ${largest}`,
        'FRAME_ERROR',
      );
    return this.bodyStart + size <= end ? this.bodyStart + size : undefined;
  }

  /** Reads a variable-length integer, and sets `bodyStart` to the offset after it. */
  readVarint({ view }: Chunk, start: number, end: number): number | undefined {
    let value = 0;
    for (let index = 0; start + index < end; index++) {
      const byte = view.getUint8(start + index);
      value |= (byte & ~MORE) << (7 * index);
      this.bodyStart = start + index + 1;
      if (byte < MORE) return value;
      if (index === LONGEST_VARINT - 1) throw malformed('a length has over four bytes');
    }
    return undefined;
  }

  decode(chunk: Chunk, start: number, end: number): Packet {
    let packet: Packet | undefined;
    this.decoder ??= parser({ protocolVersion: this.version });
    this.decoder.once('packet', (decoded) => (packet = decoded));
    try {
      // The library throws its errors, since it has no `error` listener.
      this.decoder.parse(chunk.bytes.subarray(start, end));
    } catch (error) {
      throw malformed(messageOf(error));
    }
    if (!packet) throw malformed('it is cut short');
    assertSoundProperties('properties' in packet ? packet.properties : undefined);
    if (packet.cmd === 'connect') assertSoundProperties(packet.will?.properties);
    return packet;
  }

  /**
   * Reads the user properties of a PUBLISH that `decode` has accepted, in their order. The library groups
   * them by name, and drops an empty value that another follows.
   * @param start the offset of the properties' length
   */
  userPropertiesAt(chunk: Chunk, start: number, end: number): UserProperty[] {
    const propertiesEnd = this.afterProperties(chunk, start, end);
    let at = this.bodyStart;
    const skip = (size: number): number => {
      if (at + size > propertiesEnd) throw malformed('a property runs past their end');
      at += size;
      return at - size;
    };
    const skipText = () => skip(chunk.view.getUint16(skip(2)));
    const readText = () => chunk.bytes.toString('utf8', skipText(), at);
    const found: UserProperty[] = [];
    while (at < propertiesEnd) {
      const id = chunk.view.getUint8(skip(1));
      const size = PROPERTY_SIZES[id];
      if (id === USER_PROPERTY) found.push([readText(), readText()]);
      else if (size === undefined) throw malformed(`a message cannot have the property ${id}`);
      else if (size > 0) skip(size);
      else skipText();
    }
    return found;
  }

  /** The same for the will of a CONNECT of version 5. */
  userPropertiesOfWill(chunk: Chunk, bodyStart: number, end: number): UserProperty[] {
    const afterText = (at: number): number => {
      if (at + 2 > end) throw malformed('it is cut short');
      return at + 2 + chunk.view.getUint16(at);
    };
    // After the protocol's name come its version, the flags, the keep-alive, properties and the client id.
    const clientIdAt = this.afterProperties(chunk, afterText(bodyStart) + 4, end);
    return this.userPropertiesAt(chunk, afterText(clientIdAt), end);
  }

  /** Returns the offset after the properties, and sets `bodyStart` to the offset of the first one. */
  afterProperties(chunk: Chunk, start: number, end: number): number {
    const size = this.readVarint(chunk, start, end);
    if (size === undefined || this.bodyStart + size > end) throw malformed('the properties are cut short');
    return this.bodyStart + size;
  }
}

/** The library gives null or -1 for a value that is cut short, and an array for one that is repeated. */
function assertSoundProperties({ userProperties = {}, ...others }: { userProperties?: object } = {}): void {
  const isBad = (value: unknown) =>
    value === null || value === undefined || value === -1 || Array.isArray(value);
  const texts = Object.entries(userProperties).flat(2);
  if (Object.values(others).some(isBad) || texts.some(isBad))
    throw malformed('a property is repeated or cut short');
  if ([...texts, ...Object.values(others)].some((text) => typeof text === 'string' && text.includes('\0')))
    throw malformed('a property has a NUL');
}
