// Reads the parts of a pattern that stand for one character: literals, escapes and classes.
import {
  type CharacterTest,
  ESCAPED_CLASSES,
  inEitherCase,
  not,
  POSIX_CLASSES,
  remembering,
  unicodeProperty,
} from './pattern-characters.js';
import { character, type PatternNode } from './pattern-tree.js';

const CONTROLS: Record<string, number> = { a: 7, b: 8, t: 9, n: 10, f: 12, r: 13, e: 27 };
/** Looking one up is as slow as this many passes over a name. */
const PROPERTY_COST = 64;

/** One character, or a class of them. */
type Member = number | CharacterTest;

export class PatternScanner {
  /** The letters of the options that are on, as in (?i). */
  flags: string;
  /** Between \Q and \E. */
  protected isQuoting = false;
  private at = 0;
  private readonly source: string;
  /** Equal classes share a node, so that a name is searched for them once. */
  private readonly nodes = new Map<string, PatternNode>();

  constructor(
    source: string,
    flags: string,
    private readonly isUnicode: boolean,
  ) {
    this.source = isUnicode ? source : Buffer.from(source).toString('latin1');
    this.flags = flags;
  }

  protected get isAtEnd(): boolean {
    return this.at >= this.source.length;
  }

  /** Moves past what the sticky expression matches here. Quoted text has no syntax. */
  protected take(syntax: RegExp): RegExpExecArray | undefined {
    if (this.isQuoting) return undefined;
    syntax.lastIndex = this.at;
    const match = syntax.exec(this.source) ?? undefined;
    if (match) this.at = syntax.lastIndex;
    return match;
  }

  protected skipQuoteMarks(): void {
    for (;;) {
      const mark = this.source.slice(this.at, this.at + 2);
      if (mark !== '\\E' && (mark !== '\\Q' || this.isQuoting)) return;
      this.isQuoting = mark === '\\Q';
      this.at += 2;
    }
  }

  protected readCharacter(): PatternNode {
    const start = this.at;
    const isClass = this.take(/\[/y) !== undefined;
    const isNegated = isClass && this.take(/\^/y) !== undefined;
    const tests = isClass ? this.readClass() : [this.testOf(this.readMember())];
    const text = this.source.slice(start, this.at);
    const key = `${this.flags} ${text}`;
    const known = this.nodes.get(key);
    if (known) return known;
    const isMember: CharacterTest = (code) => tests.some((test) => test(code)) !== isNegated;
    const cost = tests.length + (text.match(/\\p/gi)?.length ?? 0) * PROPERTY_COST;
    const node = character(remembering(isMember), this.isUnicode ? cost * 4 : cost);
    this.nodes.set(key, node);
    return node;
  }

  private readClass(): CharacterTest[] {
    const tests: CharacterTest[] = [];
    for (this.skipQuoteMarks(); tests.length === 0 || !this.take(/\]/y); this.skipQuoteMarks()) {
      const first = this.readClassMember();
      this.skipQuoteMarks();
      if (typeof first !== 'number' || !this.take(/-(?!\])/y)) {
        tests.push(this.testOf(first));
        continue;
      }
      this.skipQuoteMarks();
      const last = this.readClassMember();
      // Beside a class, as in [.-\w], a hyphen is itself.
      if (typeof last !== 'number') tests.push(this.testOf(first), this.testOf(0x2d), last);
      else if (last < first) throw new Error('a range in a class is out of order');
      else tests.push(this.folded((code) => code >= first && code <= last));
    }
    return tests;
  }

  private readClassMember(): Member {
    if (this.isAtEnd) throw new Error('missing closing ]');
    const posix = this.take(/\[:(\^?)(\w+):\]/y);
    if (!posix) return this.readMember();
    const test = POSIX_CLASSES.get(posix[2] as string);
    if (!test) throw new Error(`unknown class ${posix[0]}`);
    return posix[1] ? not(this.folded(test)) : this.folded(test);
  }

  private readMember(): Member {
    if (!this.take(/\\/y)) return this.readCode();
    if (this.isAtEnd) throw new Error('it ends with a backslash');
    const property = this.take(/([pP])(?:\{(\^?)([^}]*)\}|(.?))/y);
    if (property) {
      const test = this.folded(unicodeProperty(property[3] ?? (property[4] as string)));
      return (property[1] === 'P') === (property[2] === '^') ? test : not(test);
    }
    const number = this.take(/x\{([\da-fA-F]+)\}|x(?!\{)([\da-fA-F]{0,2})|o\{([0-7]+)\}|([0-7]{1,3})/y);
    if (number) {
      const hex = number[1] ?? number[2];
      const code = hex === undefined ? Number.parseInt(number[3] ?? number[0], 8) : Number(`0x0${hex}`);
      if (code > (this.isUnicode ? 0x10ffff : 0xff)) throw new Error(`\\${number[0]} is too large`);
      return code;
    }
    const control = this.take(/c([ -~])/y)?.[1];
    if (control) return control.toUpperCase().charCodeAt(0) ^ 0x40;
    const letter = this.take(/[a-zA-Z]/y)?.[0];
    if (!letter) return this.readCode();
    if ('cLlNoUuXx'.includes(letter)) throw new Error(`\\${letter} is not supported here`);
    const test = ESCAPED_CLASSES.get(letter.toLowerCase());
    if (test) return ESCAPED_CLASSES.has(letter) ? test : not(test);
    // The PCRE of RabbitMQ 3 takes a letter that has no meaning as itself.
    return CONTROLS[letter] ?? letter.charCodeAt(0);
  }

  private readCode(): number {
    const code = this.source.codePointAt(this.at) as number;
    this.at += code > 0xffff ? 2 : 1;
    return code;
  }

  private testOf(member: Member): CharacterTest {
    return typeof member === 'number' ? this.folded((code) => code === member) : member;
  }

  private folded(test: CharacterTest): CharacterTest {
    return this.flags.includes('i') ? inEitherCase(test, this.isUnicode) : test;
  }
}
