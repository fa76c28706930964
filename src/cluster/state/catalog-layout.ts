// How users and vhosts are laid out as keys in etcd. See docs/storage-format.md.
import { type CatalogChange, recordKey } from '../../storage/folder/catalog.js';
import { BATCH_BYTES } from '../etcd/batches.js';
import type { Write } from '../etcd/etcd.js';

export const CATALOG = 'catalog/';
export const STAGED = 'staged/';

const PIECE = 'piece:';
/** In base 64 it still fits in a batch. */
const PIECE_BYTES = BATCH_BYTES / 2;

/** The values under `catalog/`, by the rest of their keys. */
export type CatalogValues = ReadonlyMap<string, object>;

/** A value under `staged/<id>/`. */
export interface StagedBatch {
  readonly writes: readonly Write[];
}

export function stagedFolder(changeId: string): string {
  return `${STAGED}${changeId}/`;
}

/** A record that is too large for a request is stored in pieces, and its own key has their number. */
export function writesOf(change: CatalogChange, stored: CatalogValues = new Map()): Write[] {
  const key = recordKey(change);
  const json = Buffer.from(JSON.stringify(change.record) ?? '');
  const pieces = json.length > BATCH_BYTES ? Math.ceil(json.length / PIECE_BYTES) : 0;
  const writes: Write[] = [{ key: CATALOG + key, value: pieces > 0 ? { pieces } : change.record }];
  for (let index = 0; index < Math.max(pieces, piecesOf(stored.get(key))); index++) {
    const base64 = json.subarray(index * PIECE_BYTES, (index + 1) * PIECE_BYTES).toString('base64');
    writes.push({ key: CATALOG + pieceKey(key, index), value: index < pieces ? { base64 } : undefined });
  }
  return writes;
}

/** By `recordKey`. */
export function* recordsIn(values: CatalogValues): Generator<[key: string, record: object]> {
  for (const [key, value] of values) {
    if (key.startsWith(PIECE)) continue;
    const pieces = Array.from({ length: piecesOf(value) }, (_, index) =>
      Buffer.from((values.get(pieceKey(key, index)) as { base64: string }).base64, 'base64'),
    );
    yield [key, pieces.length > 0 ? JSON.parse(Buffer.concat(pieces).toString()) : value];
  }
}

function piecesOf(value: { pieces?: number } | undefined): number {
  return value?.pieces ?? 0;
}

function pieceKey(key: string, index: number): string {
  return `${PIECE}${index}:${key}`;
}
