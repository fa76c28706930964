// Readers for the methods that come once per message. They take the fields in place, where the
// general decoder would build an object and strings.
import type { Chunk } from '../../../base/chunk.js';
import { BrokerError } from '../../../base/errors.js';
import { BASIC_CLASS, CONTENT_HEAD_SIZE } from './frame.js';
import { methodId } from './method-table.js';

export const BASIC_PUBLISH = methodId('basic.publish');
export const BASIC_DELIVER = methodId('basic.deliver');
export const BASIC_ACK = methodId('basic.ack');

export const ACK_SIZE = 13;
/** Where the exchange name starts in a basic.publish: after the ids and the ticket. */
export const PUBLISH_ADDRESS_OFFSET = 6;
export const PublishFlag = { mandatory: 1, immediate: 2 } as const;

function malformed(what: string): BrokerError {
  return new BrokerError('FRAME_ERROR', `malformed ${what}`);
}

export function readMethodId(chunk: Chunk, start: number, end: number): number {
  if (end - start < 4) throw malformed('method frame');
  return chunk.view.getInt32(start);
}

/** Checks a basic.publish and returns its flags. Its address ends one byte before the frame does. */
export function readPublishFlags(chunk: Chunk, start: number, end: number): number {
  const exchange = start + PUBLISH_ADDRESS_OFFSET;
  const routingKey = exchange < end ? chunk.afterShortText(exchange) : end;
  if (routingKey >= end || chunk.afterShortText(routingKey) !== end - 1) throw malformed('basic.publish');
  return chunk.view.getUint8(end - 1);
}

export function readAckTag(chunk: Chunk, start: number, end: number): number {
  if (end - start !== ACK_SIZE) throw malformed('basic.ack');
  return chunk.readUint64(start + 4);
}

export function readAckMultiple(chunk: Chunk, start: number): boolean {
  return (chunk.view.getUint8(start + ACK_SIZE - 1) & 1) !== 0;
}

/** For clients: the delivery tag of a basic.deliver. */
export function readDeliveryTag(chunk: Chunk, start: number): number {
  return chunk.readUint64(chunk.afterShortText(start + 4));
}

/** Checks a content header and returns the body size that it announces. */
export function readBodySize(chunk: Chunk, start: number, end: number): number {
  if (end - start < CONTENT_HEAD_SIZE) throw malformed('content header');
  const classId = chunk.view.getUint16(start);
  if (classId !== BASIC_CLASS) {
    throw new BrokerError(
      'UNEXPECTED_FRAME',
      `expected content header for class 60, got one for class ${classId} instead`,
    );
  }
  return chunk.readUint64(start + 4);
}
