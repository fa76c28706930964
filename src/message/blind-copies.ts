import { Literal } from './literal.js';
import type { Message } from './message.js';
import type { MessageEditor } from './message-editor.js';
import { ABSENT } from './raw-fields.js';

const BCC = Literal.short('BCC');

/** The message as queues get it once it is routed: receivers must not see the BCC header. */
export function withoutBlindCopies(message: Message, editor: MessageEditor): Message {
  if (!message.hasExtraKeys || message.findHeader(BCC) === ABSENT) return message;
  const { order, enqueuedAt, receipt, hasDelay, isPersistent, isRepublished } = message;
  const kept = { order, enqueuedAt, receipt, hasDelay, isPersistent, isRepublished };
  return Object.assign(editor.withoutHeader(message, BCC), kept);
}
