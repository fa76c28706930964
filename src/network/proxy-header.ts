// The header of HAProxy's PROXY protocol: a line of text in version 1, and binary in version 2.
import { isIP, SocketAddress } from 'node:net';
import type { Ends } from './peer.js';

const TEXT_START = Buffer.from('PROXY ');
const LONGEST_LINE = 107;
const TCP_LINE = /^PROXY TCP([46]) ([\da-fA-F.:]+) ([\da-fA-F.:]+) (0|[1-9]\d*) (0|[1-9]\d*)$/;

const BINARY_START = Buffer.from('\r\n\r\n\0\r\nQUIT\n');
const BINARY_HEAD_SIZE = 16;
/** The format allows 64 KiB, but the extensions that balancers add take a few hundred bytes. */
const LARGEST_BINARY = 4096;
/** The byte also has the protocol's version, 2, in its high four bits. */
const Command = { local: 0x20, proxy: 0x21 };
/** The size of an address, by the header's byte for family and transport: TCP over IPv4 and over IPv6. */
const TCP_ADDRESS_SIZES = new Map([
  [0x11, 4],
  [0x21, 16],
]);

export interface ProxyHeader {
  readonly size: number;
  /** Undefined for the balancer's own health check, or for a client that has no TCP address. */
  readonly ends: Ends | undefined;
}

/** Returns undefined while more bytes are needed, and throws once the bytes cannot be a header. */
export function parseProxyHeader(bytes: Buffer): ProxyHeader | undefined {
  const mayStartWith = (start: Buffer): boolean =>
    bytes.subarray(0, start.length).equals(start.subarray(0, bytes.length));
  if (mayStartWith(TEXT_START)) return parseText(bytes);
  if (mayStartWith(BINARY_START)) return parseBinary(bytes);
  throw new Error('a listed load balancer must start with a PROXY header');
}

function malformed(problem: string): Error {
  return new Error(`the PROXY header ${problem}`);
}

function parseText(bytes: Buffer): ProxyHeader | undefined {
  const end = bytes.subarray(0, LONGEST_LINE).indexOf('\r\n');
  if (end < 0 && bytes.length < LONGEST_LINE) return undefined;
  if (end < 0) throw malformed('is too long');
  const line = bytes.toString('latin1', 0, end);
  const size = end + 2;
  if (line.startsWith('PROXY UNKNOWN')) return { size, ends: undefined };
  const [, version, host = '', localHost = '', ...digits] = TCP_LINE.exec(line) ?? [];
  const [port = 0, localPort = 0] = digits.map(Number);
  if ([host, localHost].some((each) => isIP(each) !== Number(version)) || Math.max(port, localPort) > 65_535)
    throw malformed('has no valid addresses');
  return { size, ends: { host: canonical(host), port, localHost: canonical(localHost), localPort } };
}

function parseBinary(bytes: Buffer): ProxyHeader | undefined {
  if (bytes.length < BINARY_HEAD_SIZE) return undefined;
  const command = bytes.readUInt8(12);
  const kind = bytes.readUInt8(13);
  const size = BINARY_HEAD_SIZE + bytes.readUInt16BE(14);
  const isProxied = command === Command.proxy;
  if (!isProxied && command !== Command.local) throw malformed('has an unknown version or command');
  if (isProxied && (kind >> 4 > 3 || (kind & 15) > 2)) throw malformed('has an unknown family or transport');
  if (size > LARGEST_BINARY) throw malformed('is too long');
  if (bytes.length < size) return undefined;
  const addressSize = isProxied && TCP_ADDRESS_SIZES.get(kind);
  return {
    size,
    ends: addressSize ? endsIn(bytes.subarray(BINARY_HEAD_SIZE, size), addressSize) : undefined,
  };
}

/** Extensions may follow the ports, and are skipped. */
function endsIn(block: Buffer, addressSize: number): Ends {
  const portsAt = 2 * addressSize;
  if (block.length < portsAt + 4) throw malformed('is too short for its addresses');
  return {
    host: addressOf(block.subarray(0, addressSize)),
    port: block.readUInt16BE(portsAt),
    localHost: addressOf(block.subarray(addressSize, portsAt)),
    localPort: block.readUInt16BE(portsAt + 2),
  };
}

function addressOf(bytes: Buffer): string {
  return bytes.length === 4 ? bytes.join('.') : canonical(bytes.toString('hex').replace(/.{4}(?!$)/g, '$&:'));
}

/** Writes an IPv6 address as a socket would, so that the login throttle counts a client under one key. */
function canonical(address: string): string {
  return address.includes(':') ? new SocketAddress({ address, family: 'ipv6' }).address : address;
}
