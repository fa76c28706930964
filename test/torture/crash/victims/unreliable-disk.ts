import { Database, deletion, type Operation } from '../../../../src/storage/level/database.js';

export interface Fault {
  /** How many writes succeed first. */
  after: number;
  /** Whether the faulty write is on the disk all the same. */
  lands: boolean;
  /** An error fails that write alone. A cut leaves it, and all that follow, unanswered. */
  kind: 'error' | 'cut';
}

const { write, close } = Database.prototype;

/** Lies under every database of this process, and forgets what was not synced when the power goes. */
export class UnreliableDisk {
  private armed: (Fault & { onStrike: () => void }) | undefined;
  /** Present while the power is off. */
  private outage: { ended: Promise<void>; end: () => void } | undefined;
  /** For each database, what undoes its writes since the last synced one, oldest first. */
  private readonly undoLogs = new WeakMap<Database, Operation[]>();

  constructor() {
    const disk = this;
    Database.prototype.write = function (operations, sync) {
      return disk.write(this, operations, sync);
    };
    Database.prototype.close = async function () {
      const undo = disk.outage && disk.undoLogs.get(this);
      disk.undoLogs.delete(this);
      if (undo) await write.call(this, undo.reverse(), false);
      return close.call(this);
    };
  }

  /** Resolves when the fault strikes. */
  arm(fault: Fault): Promise<void> {
    return new Promise((onStrike) => {
      this.armed = { ...fault, onStrike };
    });
  }

  /** Fails every write, so that the broker can be closed. Each database is rolled back as it closes. */
  powerOff(): void {
    this.cut().end();
  }

  powerOn(): void {
    this.outage = undefined;
  }

  remove(): void {
    Object.assign(Database.prototype, { write, close });
  }

  private cut() {
    this.armed = undefined;
    if (!this.outage) {
      let end = () => {};
      const ended = new Promise<void>((resolve) => {
        end = resolve;
      });
      this.outage = { ended, end };
    }
    return this.outage;
  }

  private async write(database: Database, operations: Operation[], sync: boolean): Promise<void> {
    if (!this.outage) {
      const fault = this.armed;
      if (!fault || fault.after-- > 0) return this.apply(database, operations, sync);
      this.armed = undefined;
      if (fault.kind === 'cut') this.cut();
      fault.onStrike();
      if (fault.lands) await this.apply(database, operations, sync);
    }
    await this.outage?.ended;
    throw new Error('IO error: the disk failed');
  }

  private apply(database: Database, operations: Operation[], sync: boolean): Promise<void> {
    if (sync) this.undoLogs.delete(database);
    else {
      const undo = this.undoLogs.get(database) ?? [];
      for (const { key } of operations) {
        const value = database.findSync(key);
        undo.push(value ? { type: 'put', key, value } : deletion(key));
      }
      this.undoLogs.set(database, undo);
    }
    return write.call(database, operations, sync);
  }
}
