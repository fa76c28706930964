import type { Message } from '../../message/message.js';
import type { MessageEditor } from '../../message/message-editor.js';
import type { TrackReader } from '../../storage/tracks/track.js';

/** A copy of a message with its times and counts, to be appended to another track. */
export function copyOut(track: TrackReader, position: number, editor: MessageEditor): Message {
  const message = editor.clone(track.content(position));
  message.order = track.order(position);
  message.enqueuedAt = track.enqueuedAt(position);
  message.ttl = track.ttl(position);
  message.returns = track.returns(position);
  return message;
}
