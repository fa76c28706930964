import type { Figures } from './figures.js';

/** An object's figures over recent time. Only changes are kept, so an idle object costs one sample. */
export class History {
  private readonly samples: { time: number; figures: Figures }[] = [];

  record(time: number, figures: Figures, keptMs: number): void {
    const { samples } = this;
    if (isSame(figures, samples.at(-1)?.figures)) return;
    samples.push({ time, figures });
    // Keep one sample from before the window, since it gives the figures at the window's start.
    while ((samples[1]?.time ?? time) < time - keptMs) samples.shift();
  }

  /** Nothing for a time before the first change, when all figures were zero. */
  at(time: number): Figures | undefined {
    return this.samples.findLast((sample) => sample.time <= time)?.figures;
  }
}

/** A missing `other` counts as all zeros. */
export function isSame(figures: Figures, other: Figures | undefined): boolean {
  for (const name in figures) if (figures[name] !== (other?.[name] ?? 0)) return false;
  return true;
}
