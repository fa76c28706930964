import { preconditionFailed } from '../../base/errors.js';
import type { MovePlan, MoveResult } from '../../engine/port/engine.js';
import type { Queue, WorkQueue } from '../../engine/port/queue.js';
import { type Content, encodeAddress } from '../../message/content.js';
import { FieldTable } from '../../message/field-table.js';
import { Message } from '../../message/message.js';
import type { Session } from './session.js';

const ALL = Number.POSITIVE_INFINITY;

/** Moves up to `count` ready messages to the end of another queue. */
export function moveMessages(session: Session, from: string, to: string, count = ALL): Promise<MoveResult> {
  const source = sourceOf(session, from);
  const queue = session.queue(to);
  if (queue === source) throw preconditionFailed('the destination is the queue itself');
  const plan: MovePlan = (content) =>
    hasRoom(queue, content) ? { queue, message: Message.from(content) } : 'stop';
  return session.vhost.engine.move(source, count, plan, session.user.name);
}

/** Sends dead letters back to the queue that they last died in. In a stream, they go to their group alone. */
export function redriveMessages(session: Session, from: string, count = ALL): Promise<MoveResult> {
  const source = sourceOf(session, from);
  const plan: MovePlan = (content) => {
    const death = FieldTable.fromValue(content.properties().headers.get('x-death')?.asArray()?.[0]);
    const queue = session.vhost.topology.queues.get(death?.get('queue')?.asText() ?? '');
    if (!death || !queue || queue === source || !hasRoom(queue, content)) return 'skip';
    const message = queue.redriven(withFormerAddress(content, death), source.name);
    return message ? { queue, message } : 'skip';
  };
  return session.vhost.engine.move(source, count, plan, session.user.name);
}

function sourceOf(session: Session, name: string): WorkQueue {
  const source = session.queueToTakeFrom(name, 'moving messages');
  session.access.require('write', 'exchange', '');
  return source;
}

/** A move never makes its target drop a message. */
function hasRoom(queue: Queue, content: Content): boolean {
  return !queue.isDeleted && queue.hasRoomFor(content.bodySize);
}

/** The exchange and key that it had when it died. The header may be a client's, and so of any shape. */
function withFormerAddress(content: Content, death: FieldTable): Message {
  const exchange = death.get('exchange')?.asText();
  const key = death.get('routing-keys')?.asArray()?.[0];
  const isValid =
    exchange !== undefined &&
    Buffer.byteLength(exchange) < 256 &&
    key?.tag === 'S' &&
    key.payload.length < 256;
  return isValid
    ? Message.compose(encodeAddress(exchange, key.payload), content.properties(), content.body())
    : Message.from(content);
}
