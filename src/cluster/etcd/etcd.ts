import { randomInt } from 'node:crypto';
import type { Endpoints } from './endpoints.js';
import { isDenied } from './errors.js';
import { CHANGED_AT, Methods } from './messages.js';

const CALL_MS = 2000;
const REVOKE_MS = 1000;
/** A renewal times out after a third of the lease, so that other etcd members can be tried in time. */
const RENEWALS_PER_LEASE = 3;
/** No key has changed at this revision. */
const NEVER = -1;
const MS_PER_WRITE = 2;
const BYTES_PER_MS = 256;
const COMPACT_MS = 10_000;
/** etcd takes 128 steps in a transaction, less those of the one around it. */
const STEPS_PER_GROUP = 64;
/** About what etcd stores beside a key and its value. */
const BYTES_PER_REVISION = 128;
const ALL_KEYS = { key: '\0', end: '\0' };

export interface Entry {
  key: string;
  /** JSON. */
  value: string;
  /** The revision of its last change. */
  changedAt: number;
}

export interface Write {
  key: string;
  /** Undefined removes the key. */
  value: object | undefined;
  lease?: number;
  /** For a removal of all the keys in a folder. */
  isFolder?: boolean;
}

export interface Lease {
  readonly id: number;
  /** As granted. */
  readonly seconds: number;
}

export interface ReadOptions {
  revision?: number;
  changedFrom?: number;
  keysOnly?: boolean;
  countOnly?: boolean;
}

/** The keys under a cluster's prefix. A call that fails may have taken effect all the same, even later. */
export class Etcd {
  /** About what this process has added to etcd's history. */
  writtenBytes = 0;

  constructor(
    private readonly endpoints: Endpoints,
    private readonly prefix: string,
  ) {}

  /** Linearizable. */
  async read(
    folder: string,
    options: ReadOptions = {},
    timeoutMs = CALL_MS,
  ): Promise<{ revision: number; count: number; entries: Entry[] }> {
    const { header, count, entries } = await this.endpoints.call<{
      header: { revision: number };
      count: number;
      entries: Entry[];
    }>(Methods.range, { ...this.spanOf(folder), ...options }, timeoutMs);
    for (const entry of entries) entry.key = entry.key.slice(this.prefix.length + folder.length);
    return { revision: header.revision, count, entries };
  }

  /**
   * Makes all the writes, or none and gives false.
   * @param unchanged for each key, the revision at which it must have changed last, or 0 if it must be absent
   */
  async transact(unchanged: Record<string, number>, writes: readonly Write[]): Promise<boolean> {
    const conditions = Object.entries(unchanged).map(([key, changedAt]) => ({
      target: CHANGED_AT,
      key: this.prefix + key,
      changedAt,
    }));
    let bytes = 0;
    const all = writes.map(({ key, value, lease, isFolder }) => {
      const json = JSON.stringify(value) ?? '';
      bytes += BYTES_PER_REVISION + this.prefix.length + key.length + Buffer.byteLength(json);
      return value
        ? { put: { key: this.prefix + key, value: json, lease } }
        : { remove: isFolder ? this.spanOf(key) : { key: this.prefix + key } };
    });
    const groups = [];
    for (let at = 0; at < all.length; at += STEPS_PER_GROUP)
      groups.push({ nested: { steps: all.slice(at, at + STEPS_PER_GROUP) } });
    const request = { conditions, steps: groups.length > 1 ? groups : all };
    const timeoutMs = CALL_MS + writes.length * MS_PER_WRITE + Math.floor(bytes / BYTES_PER_MS);
    const { succeeded } = await this.endpoints.call<{ succeeded: boolean }>(
      Methods.transact,
      request,
      timeoutMs,
    );
    if (succeeded) this.writtenBytes += bytes;
    return succeeded;
  }

  /** Throws if etcd would refuse to write these keys. It checks space and rights before conditions, so nothing is stored. */
  async probeWrite(keys: readonly string[]): Promise<void> {
    await this.transact(
      Object.fromEntries(keys.map((key) => [key, NEVER])),
      keys.map((key) => ({ key, value: {} })),
    );
  }

  /** Calls back at the start and after each change, until the connection fails. */
  watch(folder: string, onChange: () => void): Promise<void> {
    return this.endpoints.listen(Methods.watch, { span: this.spanOf(folder) }, onChange);
  }

  /** etcd grants no less than one and a half of its election timeouts. */
  async grantLease(seconds: number): Promise<Lease> {
    const id = randomInt(1, 2 ** 48);
    const granted = await this.endpoints.call<{ seconds: number }>(Methods.grant, { seconds, id }, CALL_MS);
    return { id, seconds: granted.seconds };
  }

  /**
   * False if the lease has ended. Each renewal has its own stream, since `etcd grpc-proxy` keeps renewing for an
   * open stream even if this node hangs.
   */
  async renewLease({ id, seconds }: Lease): Promise<boolean> {
    const timeoutMs = (seconds * 1000) / RENEWALS_PER_LEASE;
    return (await this.endpoints.exchange<{ seconds: number }>(Methods.renew, { id }, timeoutMs)).seconds > 0;
  }

  async revokeLease({ id }: Lease): Promise<void> {
    await this.endpoints.call(Methods.revoke, { id }, REVOKE_MS);
  }

  /** False only if etcd certainly has no key outside the prefix. */
  async mayBeShared(): Promise<boolean> {
    const { revision, count } = await this.read('', { countOnly: true });
    const request = { ...ALL_KEYS, revision, countOnly: true };
    return this.endpoints.call<{ count: number }>(Methods.range, request, CALL_MS).then(
      (all) => all.count > count,
      (error) => isDenied(error) || Promise.reject(error),
    );
  }

  /** Drops the values that were replaced before a revision, of every key in etcd. */
  async compact(revision: number): Promise<void> {
    await this.endpoints.call(Methods.compact, { revision }, COMPACT_MS);
  }

  close(): void {
    this.endpoints.close();
  }

  /** A folder ends with a slash, and the next character is `0`. */
  private spanOf(folder: string): { key: string; end: string } {
    const key = this.prefix + folder;
    return { key, end: `${key.slice(0, -1)}0` };
  }
}
