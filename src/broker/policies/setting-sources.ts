import type { Queue } from '../../engine/port/queue.js';
import { type Json, tableToJson } from '../../message/field-json.js';
import type { Topology } from '../topology/topology.js';
import { effectiveArguments } from './effective-arguments.js';

interface Candidate {
  value: Json;
  source: 'argument' | 'policy' | 'operator_policy' | 'upgrade';
  policy?: string;
}

export interface Setting {
  name: string;
  /** Null if none of the candidates applies to this queue. */
  applied: Candidate | null;
  overruled: Candidate[];
}

/** Each argument that the queue or its policies give, with the one that counts. */
export function settingsOf(queue: Queue, { appliedPolicies, policies }: Topology): Setting[] {
  const { arguments: declared, kept } = queue.declaration;
  const { policy, operatorPolicy, definition = {} } = appliedPolicies.get(queue) ?? {};
  const candidates = new Map<string, Candidate[]>();
  const add = (name: string, candidate: Candidate) =>
    candidates.set(name, [...(candidates.get(name) ?? []), candidate]);
  for (const [name, value] of Object.entries(tableToJson(declared))) add(name, { value, source: 'argument' });
  for (const [source, name] of [
    ['operator_policy', operatorPolicy],
    ['policy', policy],
  ] as const) {
    const given = name === undefined ? undefined : policies.find(source, name)?.definition;
    for (const [key, value] of Object.entries(given ?? {})) add(`x-${key}`, { value, source, policy: name });
  }
  for (const [key, value] of Object.entries(kept?.values ?? {}))
    add(`x-${key}`, { value, source: 'upgrade' });

  const effective = tableToJson(effectiveArguments(declared, definition, kept?.values));
  return Array.from(candidates, ([name, all]) => {
    const applied = all.find(
      ({ value }) => JSON.stringify(value) === JSON.stringify(effective[name] ?? null),
    );
    return { name, applied: applied ?? null, overruled: all.filter((candidate) => candidate !== applied) };
  });
}
