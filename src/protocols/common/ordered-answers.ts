import { Deque } from '../../base/deque.js';
import type { Vhost } from '../../broker/vhost.js';
import { Confirms } from '../../engine/durability/confirms.js';

/** Confirms for a protocol in which each has an answer of its own. */
export class OrderedAnswers<Answer> extends Confirms {
  private readonly answers = new Deque<Answer>();

  constructor(
    vhost: Vhost,
    private readonly send: (answer: Answer) => void,
  ) {
    super(vhost);
  }

  /** Call once for each that is numbered, in the same step. */
  with(answer: Answer): void {
    this.answers.push(answer);
  }

  protected mayWait(): boolean {
    return false;
  }

  protected answerUpTo(tag: number): void {
    for (; this.answeredUpTo < tag; this.answeredUpTo++) this.send(this.answers.shift() as Answer);
  }
}
