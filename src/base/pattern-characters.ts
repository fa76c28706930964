// The sets of characters that a pattern can name. As in PCRE, classes such as \w hold only ASCII.
import { BoundedCache } from './bounded-cache.js';

/** The code is a byte, or in a pattern with (*UTF) a code point. */
export type CharacterTest = (code: number) => boolean;

/** Each pair of characters is the first and the last of a range. */
function ranges(bounds: string): CharacterTest {
  return (code) => {
    for (let at = 0; at < bounds.length; at += 2)
      if (code >= bounds.charCodeAt(at) && code <= bounds.charCodeAt(at + 1)) return true;
    return false;
  };
}

export const isWord = ranges('09AZ__az');
export const isVerticalSpace = ranges('\n\r\x85\x85\u2028\u2029');
const isDigit = ranges('09');
const isSpace = ranges('\t\r  ');

/** By the letter of the escape. The capital letter is the complement. */
export const ESCAPED_CLASSES = new Map([
  ['d', isDigit],
  ['s', isSpace],
  ['w', isWord],
  ['v', isVerticalSpace],
  ['h', ranges('\t\t  \xa0\xa0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000')],
]);

export const POSIX_CLASSES = new Map([
  ['alnum', ranges('09AZaz')],
  ['alpha', ranges('AZaz')],
  ['ascii', ranges('\0\x7f')],
  ['blank', ranges('\t\t  ')],
  ['cntrl', ranges('\0\x1f\x7f\x7f')],
  ['digit', isDigit],
  ['graph', ranges('!~')],
  ['lower', ranges('az')],
  ['print', ranges(' ~')],
  ['punct', ranges('!/:@[`{~')],
  ['space', isSpace],
  ['upper', ranges('AZ')],
  ['word', isWord],
  ['xdigit', ranges('09AFaf')],
]);

/** A general category, a binary property or a script, as in \p{Lu} and \p{Greek}. */
export function unicodeProperty(name: string): CharacterTest {
  const spellings = name === 'L&' ? ['LC'] : /^[\w=]+$/.test(name) ? [name, `Script_Extensions=${name}`] : [];
  for (const spelling of spellings) {
    try {
      const property = new RegExp(`\\p{${spelling}}`, 'u');
      return (code) => property.test(String.fromCodePoint(code));
    } catch {
      // The next spelling may be known.
    }
  }
  throw new Error(`unknown property \\p{${name}}`);
}

export function not(test: CharacterTest): CharacterTest {
  return (code) => !test(code);
}

/** A byte above ASCII is part of a character, so it has no other case. */
export function inEitherCase(test: CharacterTest, isUnicode: boolean): CharacterTest {
  return (code) => {
    if (test(code)) return true;
    if (code < 0x80) return (code | 0x20) >= 0x61 && (code | 0x20) <= 0x7a && test(code ^ 0x20);
    return isUnicode && otherCasesOf(code).some(test);
  };
}

/** Each class of a pattern asks about each character of a name, and a look-up takes far longer than a test. */
const knownCases = new BoundedCache<number[], number>(8192);

function otherCasesOf(code: number): number[] {
  let cases = knownCases.get(code);
  if (cases) return cases;
  const character = String.fromCodePoint(code);
  cases = [character.toLowerCase(), character.toUpperCase()]
    .filter((text) => text !== character && [...text].length === 1)
    .map((text) => text.codePointAt(0) as number);
  knownCases.set(code, cases);
  return cases;
}

/** Keeps the answer for each byte, so that a long class costs no more than a short one. */
export function remembering(test: CharacterTest): CharacterTest {
  let answers: Int8Array | undefined;
  return (code) => {
    if (code > 0xff) return test(code);
    answers ??= new Int8Array(256);
    answers[code] ||= test(code) ? 1 : -1;
    return answers[code] === 1;
  };
}
