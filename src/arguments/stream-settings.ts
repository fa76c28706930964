import type { ArgumentReader } from '../message/argument-reader.js';
import { CODEC_NAMES } from '../storage/bodies/compression.js';

export const PARTITIONS = 'x-partitions';
export const MOST_PARTITIONS = 1024;

/** The arguments that only a stream takes. */
export const STREAM_ARGUMENTS = [
  'x-max-age',
  'x-stream-max-segment-size-bytes',
  'x-retention',
  'x-compression',
  PARTITIONS,
] as const;

const DAY = 86_400_000;
const MS_PER_UNIT: Record<string, number> = {
  Y: 365 * DAY,
  M: 30 * DAY,
  D: DAY,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
};

export interface StreamSettings {
  readonly partitions: number;
  readonly maxAge: number;
  /** Kept beyond `x-max-length-bytes`, since RabbitMQ may keep a segment more than that. */
  readonly extraBytes: number;
  /** `x-retention` is `acked`. */
  readonly dropsAcked: boolean;
  readonly codec: number;
}

/** In milliseconds, or nothing if the text is not an age such as `7D`. */
export function parseAge(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d{1,254})([YMDhms])$/.exec(text) ?? [];
  const ms = MS_PER_UNIT[unit];
  return ms && Number(count) * ms;
}

export function readStreamSettings(args: ArgumentReader): StreamSettings {
  const age = args.name('x-max-age');
  const maxAge = age === undefined ? Number.POSITIVE_INFINITY : parseAge(age);
  return {
    partitions: args.positive(PARTITIONS, MOST_PARTITIONS) ?? 1,
    maxAge: maxAge || args.refuse('x-max-age', `'${age}' is not a number above 0 with Y, M, D, h, m or s`),
    extraBytes: args.count('x-stream-max-segment-size-bytes') ?? 0,
    dropsAcked: args.choice('x-retention', ['limits', 'acked']) === 'acked',
    codec: CODEC_NAMES.indexOf(args.choice('x-compression', CODEC_NAMES) ?? 'none'),
  };
}
