// The queues behind destinations.

import { createHash } from 'node:crypto';
import { preconditionFailed } from '../../base/errors.js';
import { type BindingRequest, queueBinding, type Session } from '../../broker/sessions/session.js';
import { generatedName } from '../../broker/topology/names.js';
import type { Queue } from '../../engine/port/queue.js';
import { type Destination, shortText } from './destinations.js';
import { flag, type HeaderMap, queueArguments } from './headers.js';

const PREFIX = 'stomp-subscription-';

/** An existing queue is used as it is, whatever the headers say. Returns the queue only if it is new. */
export function declareIfMissing(
  session: Session,
  name: string,
  headers: HeaderMap,
  isSend: boolean,
): Queue | undefined {
  if (session.hasQueue(name)) return undefined;
  return session.declareQueue({
    name,
    isDurable: flag(headers, 'durable') ?? true,
    isAutoDelete: flag(headers, 'auto-delete') ?? false,
    isExclusive: flag(headers, 'exclusive') ?? false,
    arguments: queueArguments(headers, isSend),
  });
}

export function isDurable(headers: HeaderMap): boolean {
  return flag(headers, 'durable') ?? flag(headers, 'persistent') ?? false;
}

/** Declares and binds the queue as needed, and undoes both if `subscribe` throws. */
export function subscribeTo<Result>(
  session: Session,
  destination: Destination,
  headers: HeaderMap,
  subscribe: (queue: Queue) => Result,
): Result {
  const name = destination.kind === 'queue' ? destination.name : ownQueueName(destination.name, headers);
  let newQueue: Queue | undefined;
  let newBinding: BindingRequest | undefined;
  try {
    if (destination.kind === 'exchange') newQueue = declareOwnIfMissing(session, name, headers);
    else if (destination.isDeclared) newQueue = declareIfMissing(session, name, headers, false);
    const queue = session.queueToRead(name);
    if (destination.kind === 'exchange') {
      const binding = queueBinding(destination.exchange, name, destination.key);
      if (session.bind(binding) === 'created') newBinding = binding;
    }
    return subscribe(queue);
  } catch (error) {
    if (newBinding) session.undoBind(newBinding);
    if (newQueue) session.undoDeclare(newQueue);
    throw error;
  }
}

function ownQueueName(destinationName: string, headers: HeaderMap): string {
  const given = headers.get('x-queue-name');
  if (given) return shortText('x-queue-name', given);
  return isDurable(headers) ? durableName(destinationName, headers.get('id')) : generatedName(PREFIX);
}

function declareOwnIfMissing(session: Session, name: string, headers: HeaderMap): Queue | undefined {
  if (session.hasQueue(name)) return undefined;
  const isKept = isDurable(headers);
  return session.declareQueue({
    name,
    isDurable: isKept,
    isAutoDelete: flag(headers, 'auto-delete') ?? !isKept,
    isExclusive: flag(headers, 'exclusive') ?? !(headers.get('x-queue-name') || isKept),
    arguments: queueArguments(headers, false),
  });
}

/** The name that RabbitMQ gives the queue, from the MD5 of an Erlang term, so that imported subscriptions resume. */
export function durableName(destinationName: string, id: string | undefined): string {
  if (!id) throw preconditionFailed("a durable subscription needs the header 'id'");
  const hash = createHash('md5').update(Buffer.of(131, 104, 2));
  for (const text of [destinationName, id]) {
    const bytes = Buffer.from(text);
    hash.update(Buffer.of(107, bytes.length >> 8, bytes.length)).update(bytes);
  }
  return PREFIX + hash.digest('base64url');
}
