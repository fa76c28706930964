import type { BrokerError } from '../base/errors.js';

type Rejections = Set<(error: BrokerError) => void>;

/** An engine runs, then is stopped while its last commits finish, and then is closed. */
export class Lifecycle {
  /** Once false, unsettled messages and auto-delete queues are left as they are for the next start. */
  isRunning = true;
  isClosed = false;

  private readonly onStop: Rejections = new Set();
  private readonly onClose: Rejections = new Set();

  constructor(private readonly downError: () => BrokerError) {}

  whileRunning<T>(waiting: Promise<T> | T): Promise<T> {
    return this.race(waiting, this.onStop, !this.isRunning);
  }

  whileOpen<T>(waiting: Promise<T> | T): Promise<T> {
    return this.race(waiting, this.onClose, this.isClosed);
  }

  stop(): void {
    this.isRunning = false;
    for (const reject of this.onStop) reject(this.downError());
  }

  close(): void {
    this.isClosed = true;
    for (const reject of this.onClose) reject(this.downError());
  }

  private race<T>(waiting: Promise<T> | T, end: Rejections, hasEnded: boolean): Promise<T> {
    return new Promise((resolve, reject) => {
      void Promise.resolve(waiting)
        .then(resolve, reject)
        .finally(() => end.delete(reject));
      if (hasEnded) throw this.downError();
      end.add(reject);
    });
  }
}
