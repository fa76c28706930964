import { setFlagsFromString } from 'node:v8';

const SMALL_BUDGET = 64 * 2 ** 20;

/** A message passes through many small functions, more than V8 would otherwise compile as one. */
const INLINING = [
  '--max-inlined-bytecode-size=1000',
  '--max-inlined-bytecode-size-cumulative=4000',
  '--max-inlined-bytecode-size-absolute=12000',
];

// Most of a broker's memory is buffers, which V8 counts against the growth that it allows its small
// heap. So that growth decides how often it marks everything, and how many dead buffers wait for that.
const ROOMY_HEAP = ['--heap-growing-percent=300'];
const LEAN_HEAP = ['--heap-growing-percent=30', '--semi-space-growth-factor=1'];

/** For a process that runs nothing but the broker. */
export function tuneV8(memoryBudget: number): void {
  for (const flag of [...INLINING, ...(memoryBudget < SMALL_BUDGET ? LEAN_HEAP : ROOMY_HEAP)])
    setFlagsFromString(flag);
}
