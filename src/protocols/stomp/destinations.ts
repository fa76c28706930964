// RabbitMQ's destinations.
import { preconditionFailed } from '../../base/errors.js';

const TOPIC_EXCHANGE = 'amq.topic';
export const TEMP_QUEUE = '/temp-queue/';
export const REPLY_QUEUE = '/reply-queue/';

export type Destination =
  | { kind: 'exchange'; exchange: string; key: string; name: string }
  /** With `isDeclared`, the queue is declared if it does not exist. */
  | { kind: 'queue'; name: string; isDeclared: boolean };

export function parseDestination(text: string): Destination {
  const [, type, rest = text] = /^\/(exchange|topic|queue|amq\/queue|reply-queue)\/(.+)$/s.exec(text) ?? [];
  if (type === undefined && (text === '' || text.startsWith('/')))
    throw preconditionFailed(
      `'${text.slice(0, 255)}' is not a destination: it must start with /queue/, /topic/, /exchange/, /amq/queue/ or /reply-queue/, and /temp-queue/ is only for reply-to`,
    );
  if (type === 'topic')
    return { kind: 'exchange', exchange: TOPIC_EXCHANGE, key: nameIn(rest), name: nameIn(rest) };
  if (type !== 'exchange')
    return { kind: 'queue', name: nameIn(rest), isDeclared: type === undefined || type === 'queue' };
  const slash = rest.includes('/') ? rest.indexOf('/') : rest.length;
  const exchange = nameIn(rest.slice(0, slash));
  return { kind: 'exchange', exchange, key: nameIn(rest.slice(slash + 1)), name: exchange };
}

/** The `destination` header of a MESSAGE. */
export function destinationOf(exchange: string, key: string): string {
  const escaped = (name: string) => name.replaceAll('/', '%2F');
  if (exchange === '') return `/queue/${escaped(key)}`;
  if (exchange === TOPIC_EXCHANGE) return `/topic/${escaped(key)}`;
  return `/exchange/${escaped(exchange)}${key && `/${escaped(key)}`}`;
}

export function shortText(what: string, text: string): string {
  if (text.length * 3 > 255 && Buffer.byteLength(text) > 255)
    throw preconditionFailed(`${what} is longer than 255 bytes`);
  return text;
}

function nameIn(part: string): string {
  return shortText('a name in the destination', part.replaceAll('%2F', '/'));
}
