const UNITS = new Map([
  ['', 1],
  ['b', 1],
  ['kb', 1e3],
  ['mb', 1e6],
  ['gb', 1e9],
  ['tb', 1e12],
  ['kib', 2 ** 10],
  ['mib', 2 ** 20],
  ['gib', 2 ** 30],
  ['tib', 2 ** 40],
]);

/** The bytes in text such as `64MiB`, or NaN. */
export function parseSize(text: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  return Math.floor(Number(amount) * (UNITS.get(unit) ?? Number.NaN));
}
