import type { Channel, Message } from 'amqplib';
import { numberOf } from './amqplib-client.js';
import type { Destination } from './destination.js';
import { parcelOf } from './parcel.js';
import { ParcelWriter } from './parcel-writer.js';
import type { Item } from './relay.js';
import { type Refusal, Unconfirmed } from './unconfirmed.js';

interface Answer {
  deliveryTag: number;
  multiple: boolean;
  requeue?: boolean;
}

interface Listener {
  /** In the order of publishing. */
  onAnswer(item: Item, refusal: Refusal | undefined): void;
  afterAnswers(): void;
  /** The destination has closed the channel. */
  onError(error: Error): void;
}

/** One confirm channel at the destination, and what is on its way through it. */
export class Outlet {
  private readonly unconfirmed = new Unconfirmed<Item>();
  private readonly writer: ParcelWriter;

  constructor(
    { link, stopsAtNack }: Destination,
    private readonly channel: Channel,
    private readonly listener: Listener,
  ) {
    this.writer = new ParcelWriter(link, numberOf(channel));
    const onAnswer = (isNack: boolean) =>
      link.blaming(({ deliveryTag, multiple, requeue }: Answer) => {
        this.unconfirmed.answer(
          deliveryTag,
          multiple,
          isNack ? (requeue && stopsAtNack ? 'full' : 'nacked') : undefined,
        );
        this.unconfirmed.settle(listener.onAnswer);
        listener.afterAnswers();
      });
    channel.on('ack', onAnswer(false)).on('nack', onAnswer(true));
    channel.on(
      'return',
      link.blaming((message: Message) => this.writer.isOpen && this.unconfirmed.returned(parcelOf(message))),
    );
    channel.on('error', (error) => {
      this.writer.close();
      listener.onError(error);
    });
  }

  get size(): number {
    return this.unconfirmed.size;
  }

  publish(item: Item): void {
    this.writer.write(item.parcel);
    this.unconfirmed.add(item);
  }

  /** Hands over the answers that waited for an earlier one, and gives the messages that have none. */
  abandon(): Item[] {
    this.writer.close();
    return this.unconfirmed.drain(this.listener.onAnswer);
  }

  close(): Promise<void> {
    return this.channel.close();
  }
}
