// Parses the syntax of PCRE, in which RabbitMQ's permissions and policies are written.
import { isVerticalSpace, isWord } from './pattern-characters.js';
import { PatternScanner } from './pattern-scanner.js';
import {
  anchor,
  atomic,
  character,
  choice,
  look,
  type PatternNode,
  repeat,
  sequence,
} from './pattern-tree.js';

/** PCRE's own limits. */
const DEEPEST_GROUP = 250;
const MOST_REPEATS = 65_535;

const UNICODE_MARK = /^\(\*UTF8?\)/;
/** A code that is no byte has a meaning only as a character. */
const WIDE_CODE = /(?<!\\)(?:\\\\)*\\(?:x\{0*[1-9a-fA-F][\da-fA-F]{2}|[4-7][0-7]{2})/;
const QUANTIFIER = /([*+?])|\{[ \t]*(?=\d|,[ \t]*\d)(\d*)[ \t]*(?:(,)[ \t]*(?:(\d+)[ \t]*)?)?\}/y;

const ANY = character(() => true);
const NOT_NEWLINE = character((code) => code !== 0x0a);
const BOUNDARY = anchor('wordBoundary');
const CR_LF = sequence([0x0d, 0x0a].map((wanted) => character((code) => code === wanted)));

const FIXED_FORMS: Record<string, PatternNode> = {
  '\\A': anchor('start'),
  '\\G': anchor('start'),
  '\\Z': anchor('lastLineEnd'),
  '\\z': anchor('end'),
  '\\b': BOUNDARY,
  '\\B': look(BOUNDARY, true, true),
  '\\C': ANY,
  '\\N': NOT_NEWLINE,
  '\\K': sequence([]),
  '\\R': atomic(choice([CR_LF, character(isVerticalSpace)])),
  '[[:<:]]': sequence([BOUNDARY, look(character(isWord), true, false)]),
  '[[:>:]]': sequence([BOUNDARY, look(character(isWord), false, false)]),
};

export interface PatternOptions {
  readonly ignoreCase?: boolean;
  /** Matches characters, as after (*UTF). Otherwise it matches the bytes of UTF-8, as RabbitMQ does. */
  readonly isUnicode?: boolean;
}

export interface ParsedPattern {
  readonly tree: PatternNode;
  readonly isUnicode: boolean;
}

/** Throws an error that says what is wrong with the pattern. */
export function parsePattern(source: string, options: PatternOptions = {}): ParsedPattern {
  const isUnicode = options.isUnicode === true || UNICODE_MARK.test(source) || WIDE_CODE.test(source);
  const parser = new Parser(source.replace(UNICODE_MARK, ''), options.ignoreCase ? 'i' : '', isUnicode);
  return { tree: parser.readPattern(), isUnicode };
}

/**
 * The most that matching one name can cost. For a plain pattern, this is about its length with counted
 * repeats written out. A group that repeats without a bound counts many times.
 */
export function expandedSize(source: string): number {
  try {
    return Math.max(source.length, parsePattern(source).tree.cost);
  } catch {
    // compilePattern refuses it, with the reason.
    return source.length;
  }
}

class Parser extends PatternScanner {
  private depth = 0;

  readPattern(): PatternNode {
    const tree = this.readChoice();
    if (!this.isAtEnd) throw new Error('unexpected )');
    return tree;
  }

  private readChoice(): PatternNode {
    const branches: PatternNode[] = [];
    do branches.push(this.readSequence());
    while (this.take(/\|/y));
    return choice(branches);
  }

  private readSequence(): PatternNode {
    const parts: PatternNode[] = [];
    let isRepeated = false;
    for (this.skipIgnored(); !this.isAtEnd && !this.take(/(?=[|)])/y); this.skipIgnored()) {
      if (this.readFlags(/\(\?(\^?)([imsxnJUX]*)(?:-([imsxnJUX]*))?\)/y)) continue;
      // With nothing to repeat, {,2} is text, as it always is for the PCRE of RabbitMQ 3.
      const isText: boolean =
        (parts.length === 0 || isRepeated) && this.take(/(?=\{(?!\d+(?:,\d*)?\}))/y) !== undefined;
      const quantifier: RegExpExecArray | undefined = isText ? undefined : this.take(QUANTIFIER);
      if (quantifier) {
        const body = parts.pop();
        if (!body || isRepeated) throw new Error(`there is nothing for ${quantifier[0]} to repeat`);
        parts.push(this.repeated(body, quantifier));
      } else parts.push(this.readAtom());
      isRepeated = quantifier !== undefined;
    }
    return sequence(parts);
  }

  private skipIgnored(): void {
    do this.skipQuoteMarks();
    while (this.take(/\(\?#[^)]*\)/y) || (this.flags.includes('x') && this.take(/[\t-\r ]+|#[^\n]*/y)));
  }

  private repeated(body: PatternNode, [, sign, from, comma, to]: RegExpExecArray): PatternNode {
    const min = sign ? Number(sign === '+') : Number(from);
    const isOpen = sign ? sign !== '?' : comma && !to;
    const max = isOpen ? Number.POSITIVE_INFINITY : sign ? 1 : Number(comma ? to : from);
    if (max < min) throw new Error('the numbers of a repeat are out of order');
    if ((isOpen ? min : max) > MOST_REPEATS) throw new Error(`a repeat is above ${MOST_REPEATS}`);
    const mode = this.take(/[?+]/y)?.[0];
    if (mode === '+') return atomic(repeat(body, min, max));
    return repeat(body, min, max, (mode === '?') !== this.flags.includes('U'));
  }

  private readAtom(): PatternNode {
    if (this.take(/(?=\()/y)) return this.readGroup();
    const form = this.take(/[.^$]|\\[AGZzbBCNKR]|\[\[:[<>]:\]\]/y)?.[0];
    const isMultiline = this.flags.includes('m');
    if (form === '.') return this.flags.includes('s') ? ANY : NOT_NEWLINE;
    if (form === '^') return anchor(isMultiline ? 'lineStart' : 'start');
    if (form === '$') return anchor(isMultiline ? 'lineEnd' : 'lastLineEnd');
    if (form) return FIXED_FORMS[form] as PatternNode;
    if (this.take(/\\(?:[89gk]|[1-7](?![0-7]))/y)) throw unbounded('back-references');
    return this.readCharacter();
  }

  private readGroup(): PatternNode {
    if (++this.depth > DEEPEST_GROUP) throw new Error(`its groups are more than ${DEEPEST_GROUP} deep`);
    const { flags } = this;
    const hasFlags = this.readFlags(/\(\?(\^?)([imsxnJUX]*)(?:-([imsxnJUX]*))?:/y);
    const kind = hasFlags ? '' : this.readGroupKind();
    const body = this.readChoice();
    if (!this.take(/\)/y)) throw new Error('missing closing )');
    this.flags = flags;
    this.depth--;
    if (kind === '>') return atomic(body);
    return /[=!]/.test(kind) ? look(body, !kind.startsWith('<'), kind.endsWith('!')) : body;
  }

  private readGroupKind(): string {
    const opening = this.take(/\((?:\?(<?[=!]|[>|])|\?P?<\w+>|\?'\w+'|(?![?*]))/y);
    if (opening) return opening[1] ?? '';
    if (this.take(/\(\?P=/y)) throw unbounded('back-references');
    if (this.take(/\(\?(?:[R&(]|P>|[+-]?\d)/y)) throw unbounded('recursion or conditions');
    throw new Error(`${this.take(/.{1,3}/sy)?.[0]} starts no group that is supported`);
  }

  private readFlags(syntax: RegExp): boolean {
    const match = this.take(syntax);
    if (!match) return false;
    const [, reset, on = '', off = ''] = match;
    const kept = reset ? this.flags.replace(/[imsxn]/g, '') : this.flags;
    this.flags = [...new Set(kept + on)].filter((flag) => !off.includes(flag)).join('');
    return true;
  }
}

function unbounded(what: string): Error {
  return new Error(`patterns are matched without backtracking, so they have no ${what}`);
}
