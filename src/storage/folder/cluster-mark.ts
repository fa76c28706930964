// The file that makes a data folder a cluster node's. See docs/storage-format.md.
import { join } from 'node:path';
import { readIfThere, replaceFile, syncFolder } from './folder-layout.js';

export const CLUSTER_FILE = 'cluster';

/** In place of `catalogSequence`: the node began to bootstrap a cluster, which etcd may not have yet. */
export const NOT_JOINED = -1;

export interface ClusterMark {
  readonly cluster: string;
  readonly node: string;
  /** The latest version of the catalog that the node has seen. An etcd that is behind it has lost changes. */
  readonly catalogSequence: number;
  /** etcd's revision at the latest change of a leader or an in-sync set that the node has seen. */
  readonly placedAt?: number;
  /** etcd's revision at the last write of this node's revision watermark. The field keeps its stored name. */
  readonly witnessedAt?: number;
}

export async function readClusterMark(folder: string): Promise<ClusterMark | undefined> {
  const text = await readIfThere(join(folder, CLUSTER_FILE));
  return text === undefined ? undefined : JSON.parse(text);
}

export async function isClusterFolder(folder: string): Promise<boolean> {
  return ((await readClusterMark(folder))?.catalogSequence ?? NOT_JOINED) !== NOT_JOINED;
}

export async function writeClusterMark(folder: string, mark: ClusterMark): Promise<void> {
  await replaceFile(join(folder, CLUSTER_FILE), `${JSON.stringify(mark)}\n`);
  await syncFolder(folder);
}
