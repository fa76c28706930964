import { Chunk } from '../../base/chunk.js';
import { preconditionFailed } from '../../base/errors.js';
import type { Queue } from '../../engine/port/queue.js';
import { encodeAddress } from '../../message/content.js';
import type { Message } from '../../message/message.js';
import { LARGEST_PROPERTIES } from '../../message/properties.js';
import type { StompConnection } from './connection.js';
import { type Destination, parseDestination, shortText, TEMP_QUEUE } from './destinations.js';
import type { Frame } from './frame-reader.js';
import { type HeaderMap, required } from './headers.js';
import { encodeProperties, OF_FRAME } from './properties.js';
import { declareIfMissing } from './queues.js';

interface Target {
  text: string;
  destination: Destination;
  address: Chunk;
}

interface Prepared {
  headers: HeaderMap;
  target: Target;
  properties: Chunk;
}

/** Turns SEND frames into messages. It reuses the encoded address and properties while the headers stay the same. */
export class Sends {
  private last: Prepared | undefined;
  /** The queue that the latest SEND has declared, if it has. */
  private declared: Queue | undefined;

  constructor(private readonly client: StompConnection) {}

  /** It also declares the queue that the frame names. */
  messageOf(chunk: Chunk, { headers, bodyStart, bodyEnd }: Frame): Message {
    const { session } = this.client;
    this.declared = undefined;
    if (!this.last || !giveSameProperties(this.last.headers, headers)) this.last = this.prepare(headers);
    const { properties, target } = this.last;
    const { destination, address } = target;
    if (destination.kind === 'queue' && destination.isDeclared)
      this.declared = declareIfMissing(session, destination.name, headers, true);
    const { editor } = session.engine;
    return editor.join(address, address.bytes.length, properties, chunk, bodyStart, bodyEnd);
  }

  /** Deletes the queue that `messageOf` declared, when the SEND is then refused. */
  undoDeclare(): void {
    if (this.declared) this.client.session.undoDeclare(this.declared);
  }

  /** Call after an UNSUBSCRIBE, since the cached `reply-to` may name a temporary queue that is now deleted. */
  forget(): void {
    this.last = undefined;
  }

  private prepare(headers: HeaderMap): Prepared {
    if (headers.has('message-id'))
      throw preconditionFailed("the header 'message-id' is not allowed on SEND; use 'amqp-message-id'");
    const text = required(headers, 'destination');
    const target = this.last?.target.text === text ? this.last.target : targetOf(text);
    const replyTo = headers.get('reply-to');
    const replyQueue = replyTo?.startsWith(TEMP_QUEUE)
      ? this.client.subscriptions.replyQueue(shortText('reply-to', replyTo))
      : replyTo;
    const properties = new Chunk(encodeProperties(headers, replyQueue));
    if (properties.bytes.length > LARGEST_PROPERTIES)
      throw preconditionFailed(`the headers take over ${LARGEST_PROPERTIES} bytes as properties`);
    return { headers, target, properties };
  }
}

function targetOf(text: string): Target {
  const destination = parseDestination(text);
  const [exchange, key] =
    destination.kind === 'queue' ? ['', destination.name] : [destination.exchange, destination.key];
  return { text, destination, address: new Chunk(encodeAddress(exchange, Buffer.from(key))) };
}

function giveSameProperties(one: HeaderMap, other: HeaderMap): boolean {
  if (one === other) return true;
  if (one.size !== other.size) return false;
  for (const [name, value] of one)
    if (OF_FRAME.includes(name) ? !other.has(name) : other.get(name) !== value) return false;
  return true;
}
