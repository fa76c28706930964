// yargs gives some words a meaning wherever they stand: `help` shows the help, `-` vanishes, the quotes of
// --key='"a"' are stripped, and what follows `--` fills no operand. Any of them can be a name, so they pass
// through yargs behind a NUL, which no real argument can hold.

export function maskWords(words: string[]): string[] {
  const end = words.includes('--') ? words.indexOf('--') : words.length;
  const before = words.slice(0, end).map((word, index) => {
    if (index > 0 && (word === 'help' || word === '-')) return `\0${word}`;
    return word.replace(/^(--[^=]+=)(?=["'])/, '$1\0');
  });
  return [...before, ...words.slice(end + 1).map((word) => `\0${word}`)];
}

export function unmask(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unmask);
  return typeof value === 'string' ? value.replace('\0', '') : value;
}
