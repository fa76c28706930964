import { Chunk } from '../../base/chunk.js';
import { preconditionFailed } from '../../base/errors.js';
import type { Queue } from '../../engine/port/queue.js';
import { requestedDelay } from '../../message/delay.js';
import type { Message } from '../../message/message.js';
import { ABSENT } from '../../message/raw-fields.js';
import type { Exchange } from '../../routing/exchange.js';
import { Routing } from '../../routing/routing.js';
import type { Topology } from '../topology/topology.js';
import type { Session } from './session.js';

const LONGEST_ADDRESS = 512;
const MOST_DOTS_IN_KEYS = 4096;
const FORGOTTEN = -1;

/** Checks and routes one client's messages. It remembers the last route, which the next message mostly shares. */
export class Publisher {
  private readonly topology: Topology;
  private readonly address = new Chunk(Buffer.alloc(LONGEST_ADDRESS));
  private addressSize = FORGOTTEN;
  private version = FORGOTTEN;
  private exchange: Exchange | undefined;
  private queues: readonly Queue[] = [];

  constructor(private readonly session: Session) {
    this.topology = session.vhost.topology;
  }

  /** The queues that the message goes to. Throws if it may not be published. */
  route(message: Message): readonly Queue[] {
    if (message.userIdAt !== ABSENT) this.checkUserId(message);
    if (message.hasDelay) requestedDelay(message, this.session.vhost.engine.clock.wall());
    const isCurrent = this.version === this.topology.version;
    const { chunk, addressStart, addressEnd } = message;
    const isSameRoute =
      isCurrent &&
      !message.hasExtraKeys &&
      message.addressSize === this.addressSize &&
      chunk.equals(addressStart, addressEnd, this.address, 0);
    const exchange = (isSameRoute && this.exchange) || this.routeAnew(message, isCurrent);
    exchange.publishedIn++;
    exchange.publishedOut += this.queues.length;
    return this.queues;
  }

  private routeAnew(message: Message, isCurrent: boolean): Exchange {
    const { chunk, addressStart, addressEnd } = message;
    const isSameExchange =
      isCurrent && chunk.equals(addressStart, chunk.afterShortText(addressStart), this.address, 0);
    const exchange =
      (isSameExchange && this.exchange) || this.session.exchangeForPublishing(message.exchange());
    const routing = new Routing(message);
    if (message.hasExtraKeys) assertFewWords(routing.keys);
    if (exchange.routesByTopic) {
      for (const key of routing.keys) this.session.access.requireTopic('write', exchange.name, key);
    }
    const queues = routing.queuesFrom(exchange, this.topology.findExchange);
    if (routing.failure) throw routing.failure;
    this.queues = queues;
    this.exchange = exchange;
    this.version = this.session.access.isVolatile ? FORGOTTEN : this.topology.version;
    chunk.copyTo(addressStart, addressEnd, this.address, 0);
    this.addressSize = routing.isRepeatable ? message.addressSize : FORGOTTEN;
    return exchange;
  }

  private checkUserId(message: Message): void {
    const claimed = message.chunk.shortTextAt(message.userIdAt);
    const { name, tags } = this.session.user;
    if (claimed !== name && !tags.includes('impersonator')) {
      throw preconditionFailed(`user_id property set to '${claimed}' but authenticated user was '${name}'`);
    }
  }
}

/** Topic matching costs by the word, and headers could hold 500 times the words of a routing key. */
export function assertFewWords(keys: readonly string[]): void {
  const dots = keys.reduce((count, key) => count + key.split('.').length - 1, 0);
  if (dots > MOST_DOTS_IN_KEYS)
    throw preconditionFailed(`the CC and BCC keys have more than ${MOST_DOTS_IN_KEYS} dots`);
}
