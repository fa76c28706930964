import type { Write } from './etcd.js';

/** By default etcd takes 1.5 MiB in a request. The rest is for conditions, and for one write that fills a batch alone. */
export const BATCH_BYTES = 1024 * 1024;
const BATCH_WRITES = 1024;
/** The longest prefix, and protobuf's framing. */
const BYTES_PER_WRITE = 288;

/** Splits writes into transactions that an etcd on default settings takes. */
export function batchesOf(writes: readonly Write[]): Write[][] {
  const batches: Write[][] = [];
  let batch: Write[] | undefined;
  let bytes = 0;
  for (const write of writes) {
    const size = Buffer.byteLength(JSON.stringify(write)) + BYTES_PER_WRITE;
    if (!batch || batch.length === BATCH_WRITES || bytes + size > BATCH_BYTES) {
      batch = [];
      bytes = 0;
      batches.push(batch);
    }
    batch.push(write);
    bytes += size;
  }
  return batches;
}
