import type { MessageTrace, PlainStep, Route, Step } from '../broker/tracing/events.js';
import type { ClientIdentity } from '../engine/port/consumer.js';
import { counted, quoted } from './format.js';

/** Each is followed by the queue's name. */
const PLAIN_STEPS: Record<PlainStep, string> = {
  duplicate: 'dropped as a duplicate by',
  refused: 'refused by the full queue',
  due: 'due in',
  cancelled: 'cancelled in',
  requeued: 'requeued in',
  acked: 'acked in',
  rejected: 'rejected in',
  expired: 'expired in',
  maxlen: 'pushed out by the length limit of',
  delivery_limit: 'out of deliveries in',
  held: 'held as a dead letter that no queue takes yet, in',
  purged: 'purged from',
  queue_deleted: 'deleted with',
};

/** A line for each event, and one for where the message is now. */
export function timeline({ events, still_in: queues }: MessageTrace): string[] {
  return [
    ...events.flatMap(({ omitted_before: omitted, ...event }) => [
      ...(omitted ? [`... ${counted(omitted, 'event')} not kept`] : []),
      `${event.at}  ${sentence(event)}`,
    ]),
    queues.length > 0 ? `Still in ${queues.map(quoted).join(', ')}.` : 'No queue has it now.',
  ];
}

export function sentence(step: Step): string {
  switch (step.event) {
    case 'published':
      return `published by ${who(step)} ${where(step)}`;
    case 'forwarded':
      return `sent on ${where(step)}`;
    case 'dead_lettered':
      return `dead-lettered from ${quoted(step.queue)} ${where(step)}`;
    case 'parked':
      return `parked from ${quoted(step.queue)} in ${quoted(step.routing_key)}`;
    case 'delivered': {
      const taker = step.consumer === undefined ? 'a get' : `consumer ${quoted(step.consumer)}`;
      const verb = step.redelivered ? 'redelivered' : 'delivered';
      return `${verb} from ${quoted(step.queue)} to ${taker} of ${who(step)}${step.no_ack ? ', with no ack to come' : ''}`;
    }
    case 'delayed':
      return `delayed in ${quoted(step.queue)} until ${step.until}`;
    case 'retrying':
      return `waiting for a retry in ${quoted(step.queue)} until ${step.until}`;
    case 'moved':
      return `moved from ${quoted(step.queue)} to ${quoted(step.destination)} by ${quoted(step.user)}`;
    case 'dropped':
      return 'dropped, since the vhost is far over max-stored-bytes';
    default:
      return `${PLAIN_STEPS[step.event]} ${quoted(step.queue)}`;
  }
}

function who({ user, connection, channel }: ClientIdentity): string {
  return `${quoted(user)} (${connection}${channel > 0 ? `, channel ${channel}` : ''})`;
}

function where({ exchange, routing_key: key, queues, queue_count: count }: Route): string {
  const more = count > queues.length ? ` and ${count - queues.length} more` : '';
  const outcome = count === 0 ? 'unroutable' : `routed to ${queues.map(quoted).join(', ')}${more}`;
  return `to ${quoted(exchange || 'amq.default')} with key ${quoted(key)}: ${outcome}`;
}
