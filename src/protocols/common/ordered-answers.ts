import { Deque } from '../../base/deque.js';
import type { ConfirmSequence, ConfirmSink } from '../../engine/port/confirms.js';
import type { Engine } from '../../engine/port/engine.js';
import type { ChannelConfirms } from './base-channel.js';

/** Confirms for MQTT and STOMP, which send one ack or receipt for each request, in order. */
export class OrderedAnswers<Answer> implements ChannelConfirms, ConfirmSink {
  readonly sequence: ConfirmSequence;
  private readonly answers = new Deque<Answer>();
  private answeredUpTo = 0;

  constructor(
    engine: Engine,
    private readonly send: (answer: Answer) => void,
  ) {
    this.sequence = engine.openConfirms(this);
  }

  /** The answer to the publish that the sequence has just numbered. */
  forPublish(answer: Answer): void {
    this.answers.push(answer);
  }

  /** An answer that is due once every change so far is durable. */
  onceSaved(answer: Answer): void {
    this.sequence.addBarrier();
    this.answers.push(answer);
  }

  /** An answer that waits only for the earlier answers. */
  inOrder(answer: Answer): void {
    this.sequence.addImmediate();
    this.answers.push(answer);
  }

  confirmUpTo(number: number): void {
    for (; this.answeredUpTo < number; this.answeredUpTo++) this.send(this.answers.shift() as Answer);
  }

  close(): void {
    this.sequence.close();
  }
}
