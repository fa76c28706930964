// What a shovel remembers between its runs. It lies in the vhost's durable store, so replicas and backups have it too.
import type { Vhost } from '../broker/vhost.js';
import type { StoredShovel } from '../broker/vhost-record.js';

type Part = 'position' | 'count';
type Parts = Partial<Record<Part, { terms: string; value: unknown }>>;

/** One part of a shovel's progress. */
export class Progress<Value> {
  private readonly stored: StoredShovel;
  private readonly parts: Parts;

  /** @param terms the settings that the value depends on. A value that was stored under other settings is dropped. */
  constructor(
    private readonly vhost: Vhost,
    id: string,
    private readonly part: Part,
    private readonly terms: string,
  ) {
    const { storedShovels } = vhost.topology;
    this.stored = storedShovels.get(id) ?? { kind: 'shovel', id, progress: {} };
    this.parts = this.stored.progress;
    storedShovels.set(id, this.stored);
    if (this.parts[part] && this.parts[part].terms !== terms) this.value = undefined;
  }

  get value(): Value | undefined {
    return this.parts[this.part]?.value as Value | undefined;
  }

  /** It is written with the vhost's next commit. */
  set value(value: Value | undefined) {
    this.parts[this.part] = value === undefined ? undefined : { terms: this.terms, value };
    if (this.vhost.isRunning) this.vhost.engine.beforeCommit(this.write);
  }

  async whenSaved(): Promise<void> {
    await this.vhost.engine.whileRunning(this.vhost.engine.barrier());
  }

  private readonly write = (): void => {
    const { id } = this.stored;
    this.vhost.engine.saveState(keyOf(id), this.vhost.topology.storedShovels.get(id));
  };
}

/** Forgets the progress of each shovel that is deleted and no longer runs. */
export function forgetProgress(vhost: Vhost, isRunning: (id: string) => boolean): void {
  const { storedShovels } = vhost.topology;
  if (!vhost.isRunning || storedShovels.size === 0) return;
  const defined = new Set(vhost.record.shovels?.map(({ id }) => id));
  for (const id of storedShovels.keys()) {
    if (defined.has(id) || isRunning(id)) continue;
    storedShovels.delete(id);
    vhost.engine.saveState(keyOf(id), undefined);
  }
}

function keyOf(id: string): string {
  return `shovel:${id}`;
}
