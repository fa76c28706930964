import { parseQueueSettings } from '../../arguments/queue-settings.js';
import { delayQueueName } from '../../broker/names.js';
import type { TopologyHost } from '../../broker/topology.js';
import type { Content } from '../../message/content.js';
import { exchangeDelay, X_DELAY } from '../../message/delay.js';
import { FieldTable } from '../../message/field-table.js';
import type { Exchange } from '../../routing/exchange.js';
import type { Track } from '../../storage/tracks/track.js';
import type { Subscription } from '../consumer-set.js';
import type { Consumer } from '../port/consumer.js';
import { Origin } from './delays.js';
import { Queue } from './message-queue.js';

/** The hidden queue in which a delayed exchange keeps its messages until they are routed. */
export function createDelayQueue(id: number, exchange: Exchange, host: TopologyHost): Queue {
  const name = delayQueueName(exchange.name);
  const { isDurable } = exchange.declaration;
  const queue = new Queue(
    id,
    { name, isDurable, isAutoDelete: false, arguments: FieldTable.EMPTY, owner: undefined },
    // RabbitMQ's plugin also keeps transient messages through a restart.
    { ...parseQueueSettings(FieldTable.EMPTY, name), obeysExchangeDelay: true, isAlwaysPersistent: true },
    host,
  );
  new Forwarder(queue, exchange, host).start();
  return queue;
}

/** Sends the messages that fall due through the exchange again. Their delay is negative then, so they pass. */
class Forwarder implements Consumer {
  readonly noAck = false;
  readonly isExclusive = true;
  readonly priority = 0;
  private subscription: Subscription | undefined;

  constructor(
    private readonly queue: Queue,
    private readonly exchange: Exchange,
    private readonly host: TopologyHost,
  ) {}

  start(): void {
    this.subscription = this.queue.subscribe(this);
  }

  hasRoom(): boolean {
    const { pace, hasLoadedIds } = this.host;
    // Its messages wait for a start that has the exchange's plugin.
    if (!this.exchange.isAvailable) return false;
    const hasRoom = pace.hasRoom && hasLoadedIds;
    if (!hasRoom) pace.whenRoom(() => this.subscription && this.queue.resume(this.subscription));
    return hasRoom;
  }

  deliver(content: Content, _isRedelivered: boolean, track: Track, position: number): void {
    const { editor, intake, pace } = this.host;
    const message = editor.withNumberHeader(content, X_DELAY, -exchangeDelay(content));
    const origin = track.returns(position);
    message.hasDelay = false;
    if (origin !== Origin.client) message.republished(origin === Origin.durableQueue);
    this.queue.remove(track, position);
    intake.forward(message, this.exchange);
    pace.count();
  }

  queueConfigured(): void {}

  queueDeleted(): void {}
}
