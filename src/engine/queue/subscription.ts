import type { ConsumerSet, ConsumerSlot } from '../consumer-set.js';
import type { Subscription } from '../port/consumer.js';
import type { Dispatcher } from './dispatcher.js';

interface SubscribedQueue {
  readonly consumers: ConsumerSet;
  readonly dispatcher: Pick<Dispatcher, 'schedule'>;
  unsubscribed(keepsQueue: boolean): void;
}

export class QueueSubscription implements Subscription {
  constructor(
    private readonly queue: SubscribedQueue,
    private readonly slot: ConsumerSlot,
  ) {}

  get isActive(): boolean {
    return this.queue.consumers.isActive(this.slot);
  }

  resume(): void {
    if (this.queue.consumers.resume(this.slot)) this.queue.dispatcher.schedule();
  }

  cancel(keepsQueue = false): void {
    if (this.queue.consumers.remove(this.slot)) this.queue.unsubscribed(keepsQueue);
  }
}
