import { cutText } from '../../../base/cut-text.js';
import { type BrokerError, REPLY_CODES } from '../../../base/errors.js';
import { FrameWriter } from '../codec/frame-writer.js';
import type { Fields } from '../codec/method-table.js';

const LONGEST_TEXT = 255;
const ELLIPSIS = '...';

/** The 4xx codes close a channel, and the others the connection. */
export function isChannelError(error: BrokerError): boolean {
  return Math.floor(REPLY_CODES[error.reply] / 100) === 4;
}

/** @param method the offending method's id, or zero */
export function closeFields(error: BrokerError, method: number): Fields<'connection.close'> {
  return {
    replyCode: REPLY_CODES[error.reply],
    replyText: cutToFit(`${error.reply} - ${error.message}`),
    classId: method >>> 16,
    methodId: method & 0xffff,
  };
}

/** A whole connection.close, for a stream that has no transport. */
export function encodeClose(reason: BrokerError): Buffer {
  const writer = new FrameWriter();
  writer.method(0, 'connection.close', closeFields(reason, 0));
  return Buffer.concat(writer.take());
}

function cutToFit(text: string): string {
  if (Buffer.byteLength(text) <= LONGEST_TEXT) return text;
  return cutText(text, LONGEST_TEXT - ELLIPSIS.length) + ELLIPSIS;
}
