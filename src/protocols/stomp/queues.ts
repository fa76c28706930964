// The queues behind destinations.

import { createHash } from 'node:crypto';
import { preconditionFailed } from '../../base/errors.js';
import type { Session } from '../../broker/sessions/session.js';
import { generatedName } from '../../broker/topology/names.js';
import type { Queue } from '../../engine/port/queue.js';
import { FieldTable } from '../../message/field-table.js';
import type { Binding } from '../../routing/exchange.js';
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
  if (session.vhost.topology.queues.has(name)) return undefined;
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
  const { topology } = session.vhost;
  const name = destination.kind === 'queue' ? destination.name : ownQueueName(destination.name, headers);
  const isNew = !topology.queues.has(name);
  let newBinding: Binding | undefined;
  try {
    if (destination.kind === 'exchange' && isNew) declareOwn(session, name, headers);
    if (destination.kind === 'queue' && destination.isDeclared)
      declareIfMissing(session, name, headers, false);
    const queue = session.queueToRead(name);
    if (destination.kind === 'exchange')
      newBinding = bind(session, queue, destination.exchange, destination.key);
    return subscribe(queue);
  } catch (error) {
    if (newBinding) topology.unbind(newBinding, true);
    const made = isNew && topology.queues.get(name);
    if (made) topology.delete(made);
    throw error;
  }
}

function ownQueueName(destinationName: string, headers: HeaderMap): string {
  const given = headers.get('x-queue-name');
  if (given) return shortText('x-queue-name', given);
  return isDurable(headers) ? durableName(destinationName, headers.get('id')) : generatedName(PREFIX);
}

function declareOwn(session: Session, name: string, headers: HeaderMap): void {
  const isKept = isDurable(headers);
  session.declareQueue({
    name,
    isDurable: isKept,
    isAutoDelete: flag(headers, 'auto-delete') ?? !isKept,
    isExclusive: flag(headers, 'exclusive') ?? !(headers.get('x-queue-name') || isKept),
    arguments: queueArguments(headers, false),
  });
}

/** Returns the binding, unless it was there already. */
function bind(session: Session, queue: Queue, source: string, routingKey: string): Binding | undefined {
  const { topology } = session.vhost;
  const { version } = topology;
  const terms = { routingKey, arguments: FieldTable.EMPTY };
  session.bind({ ...terms, source, destinationKind: 'queue', destination: queue.name });
  return topology.version === version
    ? undefined
    : { ...terms, source: session.exchange(source), destination: queue };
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
