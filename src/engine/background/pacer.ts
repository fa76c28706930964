import { Task } from '../../base/scheduler.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Pace } from '../services.js';

/** By time, since code that is not compiled yet takes many times as long. */
const MS_PER_TURN = 0.5;
const MOST_WAITING_WHILE_PUBLISHING = 8192;

/** Spreads a vhost's dead-lettering and other background work over turns, and holds it while the disk is behind. */
export class VhostPace implements Pace {
  waiting = 0;

  private turnEndsAt = 0;
  private isTurnSpent = false;
  private readonly newTurn = new Task(() => {
    this.isTurnSpent = false;
  });

  constructor(private readonly vhost: Vhost) {}

  get hasRoom(): boolean {
    return !this.isTurnSpent && !this.vhost.isDiskBehind;
  }

  /** Publishers that overflow a queue must not doom messages faster than they are moved. */
  get isBehind(): boolean {
    return this.waiting > MOST_WAITING_WHILE_PUBLISHING;
  }

  count(): void {
    const now = performance.now();
    if (!this.newTurn.isScheduled) this.turnEndsAt = now + MS_PER_TURN;
    this.isTurnSpent = now > this.turnEndsAt;
    this.vhost.context.scheduler.schedule(this.newTurn);
  }

  whenRoom(callback: () => void): void {
    const { vhost } = this;
    const resume = (): void => {
      if (vhost.isRunning) callback();
    };
    if (vhost.isDiskBehind) vhost.whenDiskCaughtUp(resume);
    else vhost.context.scheduler.schedule(new Task(resume));
  }
}
