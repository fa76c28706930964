// What a group parks has the group's name in a header, by which it returns to that group alone.

import type { Content } from '../../message/content.js';
import { FieldValue } from '../../message/field-value.js';
import { Literal } from '../../message/literal.js';
import { Message } from '../../message/message.js';
import type { MessageEditor } from '../../message/message-editor.js';
import { textAt } from '../../message/raw-fields.js';
import { hasDiedIn } from '../dead-letters/death-id.js';
import { parkingQueueName } from '../port/parking.js';

const GROUP_NAME = 'x-consumer-group';
const GROUP = Literal.short(GROUP_NAME);

export function parkingQueueOf(stream: string, group: string): string {
  return parkingQueueName(`${stream}.${group}`);
}

export function withGroup(content: Content, group: string): Message {
  const properties = content.properties();
  const address = content.chunk.bytes.subarray(content.addressStart, content.addressEnd);
  properties.setHeaders(properties.headers.with(GROUP_NAME, FieldValue.text(group)));
  return Message.compose(address, properties, content.body());
}

/** So that a consumer which publishes it to the stream again, with its headers, reaches every group. */
export function withoutGroup(editor: MessageEditor, content: Content): Message {
  return editor.withoutHeader(content, GROUP);
}

/** The name of the group of this stream that parked the message, if one did. */
export function parkedBy(content: Content, stream: string): string | undefined {
  const group = textAt(content.chunk, content.findHeader(GROUP));
  return group !== undefined && hasDiedIn(content, stream) ? group : undefined;
}
