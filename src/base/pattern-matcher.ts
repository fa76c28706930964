// Matches without backtracking, by following all ways through the pattern at once. A set of places in
// the name is a bigint, whose bit n is the place before character n. A part of the pattern maps the
// places where it may start to those where it may end, or the reverse when it is run backwards.
import { isWord } from './pattern-characters.js';
import type { Anchor, AnchorNode, CharacterNode, LookNode, PatternNode, RepeatNode } from './pattern-tree.js';

const NEWLINE = 0x0a;
const BITS_AT_ONCE = 30;
const SHIFT = BigInt(BITS_AT_ONCE);

/** One pass of a pattern, or of the body of a look-around, over the name. */
interface Pass {
  readonly isForward: boolean;
  /** For each loop, the places from which it has been run. */
  readonly visited: bigint[];
}

/** One name, and what has been worked out about it. */
export class PatternMatcher {
  /** The work done so far. */
  steps = 0;

  private readonly end: bigint;
  private readonly everywhere: bigint;
  private readonly known = new Map<PatternNode, bigint>();

  constructor(private readonly codes: ArrayLike<number>) {
    this.end = 1n << BigInt(codes.length);
    this.everywhere = this.end + this.end - 1n;
  }

  matches(pattern: PatternNode): boolean {
    return this.search(pattern, true) !== 0n;
  }

  /** Where the matches of `node` end, or backwards where they start. */
  private search(node: PatternNode, isForward: boolean): bigint {
    return this.advance(node, this.everywhere, { isForward, visited: [] }, 0);
  }

  /** @param firstLoop numbers the loops in `node`, apart for each copy that a counted repeat makes */
  private advance(node: PatternNode, from: bigint, pass: Pass, firstLoop: number): bigint {
    this.steps++;
    switch (node.kind) {
      case 'character':
        return pass.isForward ? (from & this.placesOf(node)) << 1n : (from >> 1n) & this.placesOf(node);
      case 'anchor':
      case 'look':
        return from & this.placesOf(node);
      case 'repeat':
        return this.repeat(node, from, pass, firstLoop);
    }
    const { parts } = node;
    const isChoice = node.kind === 'choice';
    let reached = isChoice ? 0n : from;
    let loop = firstLoop;
    for (let index = 0; index < parts.length && (isChoice || reached !== 0n); index++) {
      const part = parts[pass.isForward ? index : parts.length - 1 - index] as PatternNode;
      if (isChoice) reached |= this.advance(part, from, pass, loop);
      else reached = this.advance(part, reached, pass, loop);
      loop += part.loops;
    }
    return reached;
  }

  private repeat({ body, min, max }: RepeatNode, from: bigint, pass: Pass, firstLoop: number): bigint {
    const isOpen = max === Number.POSITIVE_INFINITY;
    const copies = isOpen ? Math.max(0, min - 1) : max;
    let reached = min === 0 ? from : 0n;
    let places = from;
    for (let copy = 0; copy < copies && places !== 0n; copy++) {
      places = this.advance(body, places, pass, firstLoop + copy * body.loops);
      if (copy + 1 >= min) reached |= places;
    }
    if (!isOpen || places === 0n) return reached;
    if (body.kind === 'character') return reached | this.crossRun(body, places, pass);
    return reached | this.loop(body, places, pass, firstLoop + copies * body.loops);
  }

  /** One or more of `body`. What follows from a place that was visited before has been passed on already. */
  private loop(body: PatternNode, from: bigint, pass: Pass, number: number): bigint {
    let visited = pass.visited[number] ?? 0n;
    let reached = 0n;
    for (let fresh = from & ~visited; fresh !== 0n; fresh = reached & ~visited) {
      visited |= fresh;
      reached |= this.advance(body, fresh, pass, number + 1);
    }
    pass.visited[number] = visited;
    return reached;
  }

  /** One or more of a class, in strides that double. */
  private crossRun(node: CharacterNode, from: bigint, pass: Pass): bigint {
    let reached = this.advance(node, from, pass, 0);
    let runStarts = this.placesOf(node);
    for (let stride = 1n; runStarts !== 0n && reached !== 0n; stride += stride) {
      this.steps++;
      reached |= pass.isForward ? (reached & runStarts) << stride : (reached >> stride) & runStarts;
      runStarts &= runStarts >> stride;
    }
    return reached;
  }

  /** The places before a character of the class, or those at which the condition holds. */
  private placesOf(node: CharacterNode | AnchorNode | LookNode): bigint {
    let places = this.known.get(node);
    if (places !== undefined) return places;
    if (node.kind === 'character') places = this.before(node.test, node.cost);
    else if (node.kind === 'anchor') places = this.anchored(node.anchor);
    else places = this.search(node.body, !node.isAhead) ^ (node.isNegated ? this.everywhere : 0n);
    this.known.set(node, places);
    return places;
  }

  private anchored(anchor: Anchor): bigint {
    const { codes, end } = this;
    switch (anchor) {
      case 'start':
        return 1n;
      case 'end':
        return end;
      case 'lastLineEnd':
        return codes[codes.length - 1] === NEWLINE ? end | (end >> 1n) : end;
      case 'lineStart':
        return 1n | ((this.before(isNewline) << 1n) & ~end);
      case 'lineEnd':
        return end | this.before(isNewline);
      case 'wordBoundary': {
        const words = this.before(isWord);
        return words ^ (words << 1n);
      }
    }
  }

  private before(test: (code: number) => boolean, cost = 1): bigint {
    const { codes } = this;
    this.steps += cost * (codes.length >> 4);
    let places = 0n;
    let bits = 0;
    for (let at = codes.length - 1; at >= 0; at--) {
      bits = (bits << 1) | (test(codes[at] as number) ? 1 : 0);
      if (at % BITS_AT_ONCE !== 0) continue;
      places = (places << SHIFT) | BigInt(bits);
      bits = 0;
    }
    return places;
  }
}

function isNewline(code: number): boolean {
  return code === NEWLINE;
}
