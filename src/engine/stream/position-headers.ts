import type { Content } from '../../message/content.js';
import { HeaderEdit } from '../../message/header-edit.js';
import { headerKey } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import type { Message } from '../../message/message.js';
import type { MessageEditor } from '../../message/message-editor.js';

const PARTITION = Literal.short('x-stream-partition');
const NAMES = [Literal.short('x-stream-offset'), PARTITION];

/** What a stream's reader gets with each message. One object serves for all its deliveries. */
export class PositionHeaders extends HeaderEdit {
  constructor() {
    super(NAMES, [0, 0]);
  }

  at(partition: number, offset: number): this {
    this.values[0] = offset;
    this.values[1] = partition;
    return this;
  }
}

/** A copy of the message as a stream's reader gets it. */
export function withPosition(
  editor: MessageEditor,
  content: Content,
  partition: number,
  offset: number,
): Message {
  return editor.withHeaders(content, new PositionHeaders().at(partition, offset));
}

/** What the header says, which a client may have changed to anything. */
export function partitionIn(content: Content): number {
  return Number(headerKey(content, PARTITION));
}
