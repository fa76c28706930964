import { RE2JS } from 're2js';
import { messageOf, preconditionFailed } from './errors.js';
import { expandedSize, findAtDepthZero } from './pattern-syntax.js';

/** In characters, with counted repeats written out. */
const LARGEST_PATTERN = 8192;
const NEGATIVE_LOOK_AHEAD = '(?!';

export type Pattern = (text: string) => boolean;

/**
 * Compiles a user's regular expression, not anchored, to run in linear time. That rules out
 * look-around, except for negative look-aheads at the start, which are run as tests of their own.
 */
export function compilePattern(
  source: string,
  { ignoreCase = false, largest = LARGEST_PATTERN } = {},
): Pattern {
  if (source === '' || source === '.*') return () => true;
  try {
    if (source.length > largest || !(expandedSize(source) <= largest)) {
      throw new Error(`with its repeats written out it is longer than ${largest} characters`);
    }
    const flags = ignoreCase ? RE2JS.CASE_INSENSITIVE : 0;
    if (!source.includes(`^${NEGATIVE_LOOK_AHEAD}`)) return compileLinear(source, flags);
    const branches = splitBranches(source).map((branch) => compileBranch(branch, flags));
    return (text) => branches.some((matches) => matches(text));
  } catch (error) {
    throw preconditionFailed(`cannot use the pattern '${source.slice(0, 100)}': ${reasonFor(source, error)}`);
  }
}

export function quotePattern(text: string): string {
  return RE2JS.quote(text);
}

function compileLinear(source: string, flags: number): Pattern {
  const compiled = RE2JS.compile(source, flags);
  return (text) => compiled.test(text);
}

function compileBranch(branch: string, flags: number): Pattern {
  if (!branch.startsWith('^')) return compileLinear(branch, flags);
  const exclusions: Pattern[] = [];
  let rest = branch.slice(1);
  while (rest.startsWith(NEGATIVE_LOOK_AHEAD)) {
    const end = findAtDepthZero(rest, ')', NEGATIVE_LOOK_AHEAD.length);
    if (end < 0) throw new Error('missing closing )');
    exclusions.push(compileLinear(`^(?:${rest.slice(NEGATIVE_LOOK_AHEAD.length, end)})`, flags));
    rest = rest.slice(end + 1);
  }
  const matches = compileLinear(`^(?:${rest})`, flags);
  return (text) => matches(text) && !exclusions.some((excludes) => excludes(text));
}

function splitBranches(source: string): string[] {
  const branches: string[] = [];
  let start = 0;
  for (let bar = findAtDepthZero(source, '|', 0); bar >= 0; bar = findAtDepthZero(source, '|', start)) {
    branches.push(source.slice(start, bar));
    start = bar + 1;
  }
  const all = [...branches, source.slice(start)];
  // An inline flag reaches the branches after it, which are compiled apart here.
  if (all.length > 1 && /\(\?[a-zA-Z-]+\)/.test(source))
    throw new Error('it has both inline flags and a look-ahead');
  return all;
}

function reasonFor(source: string, error: unknown): string {
  const message = messageOf(error).replace('error parsing regexp: ', '').slice(0, 100);
  if (/\(\?<?[=!]/.test(source) && /Perl syntax|named capture/.test(message)) {
    return 'patterns run in linear time, so the only look-around is a leading ^(?!...)';
  }
  return /escape sequence: `\\[1-9]/.test(message)
    ? 'patterns run in linear time, so they have no back-references'
    : message;
}
