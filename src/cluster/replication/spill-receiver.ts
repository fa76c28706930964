import type { Logger } from 'pino';
import { messageOf } from '../../base/errors.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import type { DiskAlarm } from '../../broker/disk-alarm.js';
import type { CommitPosition } from '../../storage/commits/commit.js';
import { Database } from '../../storage/level/database.js';
import { discardSpill, type SealedSpill } from '../../storage/spill-store.js';
import { FrameKind, kindOf, type Link, parseJsonFrame } from '../peers/link.js';
import type { Call, Outcome } from '../peers/peers.js';
import { assertRoomForCopy } from './follower.js';
import { decodeRecords, type HandoverEnd, type HandoverRequest } from './frames.js';

const TAKEN: Outcome<true> = { answer: true };

/** The transient messages and non-durable queues that a leader hands to its successor. */
export interface TransientState {
  /** The last commit. Beside any other, a message that moved between the stores would be in both or in neither. */
  readonly position: CommitPosition;
  readonly spill: SealedSpill;
  /** The auto-delete queues whose consumers a handover has closed. */
  readonly awaitingConsumers: string[];
}

interface ReceiverHost {
  /** The last commit of this node's copy. */
  position(): CommitPosition | undefined;
  /** Throws if this node would not lead after that leader. */
  assertWilling(request: HandoverRequest): void;
}

/** Owns a vhost's spill folder while the vhost is not open here, and fills it with what a leader hands over. */
export class SpillReceiver {
  private readonly turns = new WorkLimiter(1);
  private link: Link | undefined;
  private transient: TransientState | undefined;

  constructor(
    private readonly path: string,
    private readonly disk: DiskAlarm,
    private readonly logger: Logger,
    private readonly host: ReceiverHost,
  ) {}

  get hasTransientState(): boolean {
    const { database, definitions = [] } = this.transient?.spill ?? {};
    return database !== undefined || definitions.length > 0;
  }

  receive(call: Call<HandoverRequest>): Promise<void> {
    const { link, request } = call;
    this.host.assertWilling(request);
    this.link?.close();
    this.link = link;
    return this.turns.run(async () => {
      await discardSpill(this.release()?.spill.database);
      await assertRoomForCopy(this.disk, request.bytes, 0);
      call.answer(true);
      const outcome = await this.takeFrames(call).then(
        () => TAKEN,
        (error): Outcome<true> => ({ refusal: 'INTERNAL_ERROR', reason: messageOf(error) }),
      );
      link.send(outcome);
      link.end();
    });
  }

  /** For a leader whose successor has failed, and that opens the vhost again itself. */
  keep(transient: TransientState): void {
    this.transient = transient;
  }

  /** Discards the received state once the copy has a later commit, since some leader has gone on without it. */
  review(): void {
    if (this.transient && !this.fits(this.transient)) this.discard(this.release());
  }

  /** Gives the spill folder, and any received state, to a leader that is opening the vhost. */
  take(): Promise<TransientState | undefined> {
    this.link?.close();
    this.review();
    return this.turns.run(async () => this.release());
  }

  /** In the background, since the next leader waits for this node to follow. */
  discard(transient: TransientState | undefined): void {
    void this.turns
      .run(() => discardSpill(transient?.spill.database))
      .catch((err) => this.logger.error({ err }, 'a spill was not deleted'));
  }

  close(): Promise<void> {
    this.link?.close();
    return this.turns.run(() => discardSpill(this.release()?.spill.database));
  }

  private async takeFrames({ link, request }: Call<HandoverRequest>): Promise<void> {
    let database: Database | undefined;
    try {
      let frame = await link.read();
      for (let written = 0; kindOf(frame) === FrameKind.records; frame = await link.read()) {
        await assertRoomForCopy(this.disk, Math.max(request.bytes - written, frame.length), written);
        database ??= new Database(this.path);
        await database.whenOpen();
        await database.write(decodeRecords(frame), false);
        written += frame.length;
        link.send(TAKEN);
      }
      const { hasMessages, nextLogId, definitions, ...end } = parseJsonFrame<HandoverEnd>(frame);
      const transient = {
        ...end,
        spill: { database: hasMessages ? database : undefined, nextLogId, definitions },
      };
      this.host.assertWilling(request);
      if (!this.fits(transient)) throw new Error('its copy lacks the last commit');
      this.transient = transient;
      if (hasMessages) database = undefined;
    } finally {
      await discardSpill(database);
    }
  }

  private fits({ position }: TransientState): boolean {
    const own = this.host.position();
    return own?.epoch === position.epoch && own.sequence === position.sequence;
  }

  private release(): TransientState | undefined {
    const { transient } = this;
    this.transient = undefined;
    return transient;
  }
}
