import type { Routable, Router } from './router.js';

/** The default exchange: every key is the name of a queue, and there are no bindings. */
export class DefaultRouter<Target> implements Router<Target> {
  constructor(private readonly findQueue: (name: string) => Target | undefined) {}

  add(): never {
    throw new Error('the default exchange has no bindings');
  }

  remove(): never {
    return this.add();
  }

  match(message: Routable, matches: Target[]): void {
    for (const key of message.keys) {
      const queue = this.findQueue(key);
      if (queue) matches.push(queue);
    }
  }
}
