// A parsed pattern. Captures and greediness are left out, since they do not change whether a name matches.
import type { CharacterTest } from './pattern-characters.js';

/** A step within a loop may be taken once for each byte of a name, but is cheaper than a pass over the name. */
const LOOP_COST = 64;
/** A run of one class, such as `.*`, is crossed by doubling. */
const RUN_COST = 4;
/** An atomic group is rewritten into a larger pattern, so nested ones must be stopped early. */
const LARGEST_ATOMIC = 4096;

export type Anchor = 'start' | 'end' | 'lastLineEnd' | 'lineStart' | 'lineEnd' | 'wordBoundary';

interface Measures {
  /** Steps, with counted repeats written out. */
  readonly size: number;
  /** The most that matching it against a name can cost, in passes over the name. */
  readonly cost: number;
  /** The number of repeats without an upper bound, with counted repeats written out. */
  readonly loops: number;
  /** How many characters it takes, if that is always the same. */
  readonly width: number | undefined;
}

export interface CharacterNode extends Measures {
  readonly kind: 'character';
  readonly test: CharacterTest;
}

export interface RepeatNode extends Measures {
  readonly kind: 'repeat';
  readonly body: PatternNode;
  readonly min: number;
  readonly max: number;
  readonly isLazy: boolean;
}

export interface LookNode extends Measures {
  readonly kind: 'look';
  readonly body: PatternNode;
  readonly isAhead: boolean;
  readonly isNegated: boolean;
}

export interface AnchorNode extends Measures {
  readonly kind: 'anchor';
  readonly anchor: Anchor;
}

interface ListNode extends Measures {
  readonly kind: 'sequence' | 'choice';
  readonly parts: readonly PatternNode[];
}

export type PatternNode = CharacterNode | RepeatNode | LookNode | AnchorNode | ListNode;

/** @param cost of a class, the number of its members */
export function character(test: CharacterTest, cost = 1): PatternNode {
  return { kind: 'character', test, size: 1, cost, loops: 0, width: 1 };
}

export function anchor(name: Anchor): PatternNode {
  return { kind: 'anchor', anchor: name, size: 1, cost: 1, loops: 0, width: 0 };
}

export function look(body: PatternNode, isAhead: boolean, isNegated: boolean): PatternNode {
  const measures = { size: body.size + 1, cost: body.cost + 1, loops: 0, width: 0 };
  return { kind: 'look', body, isAhead, isNegated, ...measures };
}

export function sequence(parts: readonly PatternNode[]): PatternNode {
  const isFixed = parts.every((part) => part.width !== undefined);
  return list(
    'sequence',
    parts,
    isFixed ? parts.reduce((sum, part) => sum + (part.width ?? 0), 0) : undefined,
  );
}

export function choice(parts: readonly PatternNode[]): PatternNode {
  const width = parts[0]?.width;
  return list('choice', parts, parts.every((part) => part.width === width) ? width : undefined);
}

function list(kind: ListNode['kind'], parts: readonly PatternNode[], width: number | undefined): PatternNode {
  if (parts.length === 1) return parts[0] as PatternNode;
  const total = (measure: 'size' | 'cost' | 'loops') => parts.reduce((sum, part) => sum + part[measure], 0);
  return { kind, parts, size: total('size') || 1, cost: total('cost') || 1, loops: total('loops'), width };
}

export function repeat(body: PatternNode, min: number, max: number, isLazy = false): PatternNode {
  const isOpen = max === Number.POSITIVE_INFINITY;
  const copies = Math.max(1, isOpen ? min : max);
  const isRun = isOpen && body.kind === 'character';
  const isLoop = isOpen && !isRun;
  const size = copies * body.size + (isRun ? RUN_COST : 1);
  // A loop visits each place once, however often it is entered, so nested loops do not multiply.
  const cost = copies * (body.cost + 1) + (isLoop ? body.size * LOOP_COST : 0) + (isRun ? RUN_COST : 0);
  const loops = copies * body.loops + Number(isLoop);
  const width = body.width === 0 ? 0 : body.width && min === max ? body.width * min : undefined;
  return { kind: 'repeat', body, min, max, isLazy, size, cost, loops, width };
}

/** What matches only as a backtracking engine first matches `node`: an atomic group or a possessive repeat. */
export function atomic(node: PatternNode): PatternNode {
  if (node.width !== undefined) return node;
  if (node.size > LARGEST_ATOMIC) throw new Error('an atomic group or a possessive repeat is too long');
  const unless = (other: PatternNode) => look(other, true, true);
  if (node.kind === 'choice') {
    const middle = node.parts.length >> 1;
    const first = choice(node.parts.slice(0, middle));
    return choice([atomic(first), sequence([unless(first), atomic(choice(node.parts.slice(middle)))])]);
  }
  if (node.kind === 'sequence' && node.parts.slice(0, -1).every((part) => part.width !== undefined))
    return sequence([...node.parts.slice(0, -1), atomic(node.parts.at(-1) as PatternNode)]);
  if (node.kind === 'repeat' && node.body.width !== undefined) {
    const { body, min, max } = node;
    if (node.isLazy) return repeat(body, min, min);
    const longest = sequence([node, unless(body)]);
    return max === Number.POSITIVE_INFINITY ? longest : choice([repeat(body, max, max), longest]);
  }
  throw new Error('in an atomic group or a possessive repeat, only the last part may vary in length');
}
