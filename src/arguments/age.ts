const DAY = 86_400_000;
const MS_PER_UNIT: Record<string, number> = {
  Y: 365 * DAY,
  M: 30 * DAY,
  D: DAY,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
};

/** In milliseconds, or nothing if the text is not an age such as `7D`. */
export function parseAge(text: string): number | undefined {
  const [, count, unit = ''] = /^(\d{1,254})([YMDhms])$/.exec(text) ?? [];
  const ms = MS_PER_UNIT[unit];
  return ms && Number(count) * ms;
}
