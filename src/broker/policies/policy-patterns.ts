import { setImmediate as nextTurn } from 'node:timers/promises';
import { compileStoredPattern, type Pattern } from '../../base/pattern.js';
import { WorkLimiter } from '../../base/work-limiter.js';
import { PARKING_SUFFIX } from '../../engine/port/parking.js';

const MS_PER_TURN = 2;
const Answer = { yes: 1, no: 2 } as const;

/** What a change of one policy will ask. */
interface Questions {
  readonly names: readonly string[];
  /** The policy's patterns, before and after. */
  readonly changed: readonly string[];
  /** These are asked only about a name that a changed one matches. */
  readonly others: readonly string[];
}

/** For each name, an `Answer` in the column of each pattern that was asked about it. */
interface Answers {
  readonly columns: ReadonlyMap<string, number>;
  readonly rows: Map<string, Uint8Array>;
}

/**
 * The patterns of a vhost's policies. A change of a policy is one step, in which the patterns run over all
 * the vhost's names. So that this does not hold up other vhosts, the answers are worked out beforehand.
 */
export class PolicyPatterns {
  private answers: Answers | undefined;
  /** One at a time, or a change would meet a pattern that came after its answers. */
  private readonly changes = new WorkLimiter(1);

  compile(source: string): Pattern {
    const matches = compile(source);
    return (name) => {
      const answer = this.answers?.rows.get(name)?.[this.answers.columns.get(source) ?? -1];
      return answer ? answer === Answer.yes : matches(name);
    };
  }

  /** Answers the questions a few in each turn of the event loop, and then runs `change`. */
  withAnswers<T>(ask: () => Questions, change: () => T): Promise<T> {
    return this.changes.run(async () => {
      this.answers = await answer(ask());
      try {
        return change();
      } finally {
        this.answers = undefined;
      }
    });
  }
}

function compile(source: string): Pattern {
  return compileStoredPattern(source) ?? (() => false);
}

async function answer({ names, changed, others }: Questions): Promise<Answers> {
  const sources = [...new Set([...changed, ...others])];
  const patterns = sources.map(compile);
  const changedPatterns = patterns.slice(0, new Set(changed).size);
  const rowOf = (name: string, asked: Pattern[]) =>
    Uint8Array.from(asked, (matches) => (matches(name) ? Answer.yes : Answer.no));
  const rows = new Map<string, Uint8Array>();
  let turnEndsAt = performance.now() + MS_PER_TURN;
  for (const name of names) {
    const row = rows.get(name) ?? rowOf(name, changedPatterns);
    rows.set(name, row);
    if (row.includes(Answer.yes)) {
      // The policy of a parking queue also depends on the name of the queue that it serves.
      const served = name.endsWith(PARKING_SUFFIX) ? [name.slice(0, -PARKING_SUFFIX.length)] : [];
      for (const each of [name, ...served]) rows.set(each, rowOf(each, patterns));
    }
    if (performance.now() < turnEndsAt) continue;
    await nextTurn();
    turnEndsAt = performance.now() + MS_PER_TURN;
  }
  return { columns: new Map(sources.map((source, column) => [source, column])), rows };
}
