import { createHistogram } from 'node:perf_hooks';
import type { Chunk } from '../../base/chunk.js';

/** A stamp is a time in microseconds that wraps at 32 bits, so it times up to 35 minutes. */
export const STAMP_SIZE = 4;

export function stampOf(milliseconds: number): number {
  return (milliseconds * 1000) | 0;
}

export function writeStamp(chunk: Chunk, at: number, stamp: number): void {
  chunk.view.setInt32(at, stamp);
}

export function readStamp(chunk: Chunk, at: number): number {
  return chunk.view.getInt32(at);
}

/** In microseconds. */
export interface Percentiles {
  p50: number;
  p99: number;
  p999: number;
  max: number;
  samples: number;
}

/** The percentiles come from one message in every `stride`, and the maximum from all of them. */
export class Latency {
  private readonly histogram = createHistogram();
  private untilSample = 1;
  private max = 0;

  constructor(private readonly stride: number) {}

  record(sent: number, arrived: number): void {
    // The histogram takes nothing below 1.
    const elapsed = Math.max((arrived - sent) | 0, 1);
    if (elapsed > this.max) this.max = elapsed;
    if (--this.untilSample > 0) return;
    this.untilSample = this.stride;
    this.histogram.record(elapsed);
  }

  reset(): void {
    this.histogram.reset();
    this.untilSample = 1;
    this.max = 0;
  }

  percentiles(): Percentiles | undefined {
    const { histogram, max } = this;
    if (histogram.count === 0) return undefined;
    // The histogram rounds up to the end of a bucket.
    const at = (percent: number): number => Math.min(histogram.percentile(percent), max);
    return { p50: at(50), p99: at(99), p999: at(99.9), max, samples: histogram.count };
  }
}
