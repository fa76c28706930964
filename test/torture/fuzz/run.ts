import { setImmediate as nextTurn } from 'node:timers/promises';
import { fuzzConnections } from './connection/fuzz-connections.js';
import { fault } from './fault.js';
import { frameCase } from './frame-case.js';
import { Random } from './inputs/random.js';
import { tableCase } from './table-case.js';
import { Tally } from './tally.js';

/** A connection is dozens of frames, and costs as much as dozens of the other cases. */
const CONNECTION_SHARE = 0.05;

/** Resolves with a line that says what the cases reached. Rejects at the first fault, naming the seed and case. */
export async function runFuzz({ seed, cases }: { seed: number; cases: number }): Promise<string> {
  const connections = Math.ceil(cases * CONNECTION_SHARE);
  const tables = Math.floor((cases - connections) / 2);
  const streams = cases - connections - tables;
  const parts = [
    `${streams} frame streams (${await fuzzFrames(seed, streams)})`,
    `${tables} tables (${await fuzzTables(seed, tables)})`,
    `${connections} connections (${await fuzzConnections(seed, connections)})`,
  ];
  return `fuzz seed ${seed}: no fault in ${cases} cases: ${parts.join('; ')}`;
}

export const fuzzFrames = (seed: number, cases: number) => repeat('frames', frameCase, seed, cases);
export const fuzzTables = (seed: number, cases: number) => repeat('tables', tableCase, seed, cases);

async function repeat(kind: string, runCase: typeof frameCase, seed: number, cases: number): Promise<Tally> {
  const tally = new Tally();
  for (let index = 0; index < cases; index++) {
    try {
      runCase(new Random(seed, index), tally);
    } catch (error) {
      throw fault(seed, `${kind}, case ${index}`, error);
    }
    if (index % 1000 === 0) await nextTurn();
  }
  return tally;
}
