// The file that makes a data folder a cluster node's. See docs/storage-format.md.
import { join } from 'node:path';
import { readIfThere, replaceFile, syncFolder } from './folder-layout.js';

export const CLUSTER_FILE = 'cluster';

/** In place of a catalog's number: the folder has claimed a cluster id that etcd may not have. */
export const NOT_JOINED = -1;

export interface ClusterMark {
  readonly cluster: string;
  readonly node: string;
  /** Of the latest catalog that the node has seen. An etcd that is behind it has lost changes. */
  readonly catalogSequence: number;
  /** The same for leaders and in-sync sets: etcd's revision at the latest change of one. */
  readonly placedAt?: number;
  /** The revision at which the node last wrote its watermark, a key that no other writes. */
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
