// Turns the API's samples into the points of a chart, and adds one with each later answer.
import type { Details } from '../api/shapes.js';

const KEPT_S = 600;
const SHORTEST_SHOWN_S = 60;
/** After a longer gap, as in a tab that was hidden, the broker's own samples fill in. */
const LONGEST_GAP_S = 20;
const SHORTEST_STEP_S = 1;
/** Rates are averages over about this long, as the broker's are. */
const RATE_SPAN_S = 5;

interface Moment {
  time: number;
  values: number[];
}

export class ChartHistory {
  private points: Moment[] = [];
  /** The running totals of the latest answers. */
  private recent: Moment[] = [];
  private highest: number[] = [];

  constructor(private readonly isRate: boolean) {}

  /** The times in seconds, and then the values of each line. */
  columns(lineCount: number): [number[], ...number[][]] {
    const points = this.withoutQuietStart();
    const lines = Array.from({ length: lineCount }, (_, line) =>
      points.map(({ values }) => values[line] ?? 0),
    );
    return [points.map(({ time }) => time), ...lines];
  }

  add(lines: readonly (Details | undefined)[]): void {
    const [now, ...earlier] = momentsOf(lines);
    const last = this.points.at(-1);
    if (!now || (last && now.time < last.time + SHORTEST_STEP_S)) return;
    if (!last || now.time > last.time + LONGEST_GAP_S) this.fillIn(earlier.reverse());
    this.recent = [
      ...this.recent.filter((_, index, all) => (all[index + 1]?.time ?? now.time) > now.time - RATE_SPAN_S),
      now,
    ];
    // Totals that have fallen may only lack a node that is slow to answer, and would jump when it does.
    if (this.isRate && now.values.some((value, line) => value < (this.highest[line] ?? 0))) this.recent = [];
    else this.highest = now.values;
    const [oldest = now] = this.recent;
    if (!this.isRate) this.points.push(now);
    else if (oldest !== now) this.points.push(rateBetween(oldest, now));
    else this.points.push({ time: now.time, values: lines.map((line) => line?.rate ?? 0) });
    this.points = this.points.filter(({ time }) => time >= now.time - KEPT_S);
  }

  /** Drops the empty samples from before a broker's start, so that its data fills the chart. */
  private withoutQuietStart(): Moment[] {
    const { points } = this;
    const from = (points.at(-1)?.time ?? 0) - SHORTEST_SHOWN_S;
    const first = points.findIndex(({ time, values }) => time > from || values.some((value) => value > 0));
    return points.slice(Math.max(first - 1, 0));
  }

  private fillIn(samples: Moment[]): void {
    const past = this.isRate
      ? samples.slice(1).map((sample, index) => rateBetween(samples[index] as Moment, sample))
      : samples;
    const known = this.points.at(-1)?.time ?? 0;
    this.points.push(...past.filter(({ time }) => time > known));
    this.recent = [];
  }
}

/** Newest first. Something with no traffic yet has no samples. */
function momentsOf(lines: readonly (Details | undefined)[]): Moment[] {
  return (lines.find((line) => line?.samples)?.samples ?? []).map(({ timestamp }, index) => ({
    time: timestamp / 1000,
    values: lines.map((line) => line?.samples?.[index]?.sample ?? 0),
  }));
}

/** A total falls when the broker has restarted, or a vhost has gone. */
function rateBetween(from: Moment, to: Moment): Moment {
  const rate = (value: number, line: number) =>
    Math.max(value - (from.values[line] ?? 0), 0) / (to.time - from.time);
  return { time: to.time, values: to.values.map(rate) };
}
