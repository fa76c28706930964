// Just enough reading of a regular expression to split it and to bound its cost before it is compiled.

/** A quoted run, an escape, a character class, a counted repeat, or one character. */
const TOKEN =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]?|\{\d+(?:,\d*)?\}|./gs;

/** The length of the pattern with its counted repeats written out. Time and memory follow this. */
export function expandedSize(source: string): number {
  const outer: number[] = [];
  let total = 0;
  let last = 0;
  for (const [token] of source.matchAll(TOKEN)) {
    if (token === '(') {
      outer.push(total + 1);
      total = last = 0;
    } else if (token === ')') {
      last = total + 1;
      total = (outer.pop() ?? 0) + last;
    } else if (/^\{\d/.test(token)) {
      const times = Math.max(1, ...(token.match(/\d+/g) ?? []).map(Number));
      total += last * (times - 1);
      last *= times;
    } else {
      last = token.startsWith('\\Q') ? token.length : 1;
      total += last;
    }
  }
  return outer.reduce((sum, size) => sum + size, total);
}

/** The first `wanted` from `from` on that is outside any group, or -1. */
export function findAtDepthZero(source: string, wanted: '|' | ')', from: number): number {
  let depth = 0;
  for (const { 0: token, index } of source.slice(from).matchAll(TOKEN)) {
    if (token === wanted && depth === 0) return from + index;
    if (token === '(') depth++;
    else if (token === ')' && --depth < 0) throw new Error('unexpected )');
  }
  return -1;
}
