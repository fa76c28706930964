// Checks that a data folder and an etcd belong together, and bootstraps a new cluster from the first node's folder.
import { randomUUID } from 'node:crypto';
import { StartupError } from '../../base/errors.js';
import type { Broker } from '../../broker/broker.js';
import { type ClusterSettings, DEFAULT_COPIES } from '../../config/cluster-settings.js';
import {
  CLUSTER_FILE,
  type ClusterMark,
  NOT_JOINED,
  readClusterMark,
  writeClusterMark,
} from '../../storage/folder/cluster-mark.js';
import { hasDatabase, VHOSTS } from '../../storage/folder/folder-layout.js';
import { batchesOf } from '../etcd/batches.js';
import { writesOf } from './catalog-layout.js';
import type { ClusterRecord, Placement } from './records.js';
import { type SharedState, stateKey } from './shared-state.js';

function refusal(message: string): StartupError {
  return new StartupError('CLUSTER_REFUSED', message);
}

/** Gives nothing while another node is bootstrapping. It is safe to interrupt at any point and run again. */
export async function bootstrapOrJoin(
  broker: Broker,
  state: SharedState,
  settings: ClusterSettings,
): Promise<ClusterMark | undefined> {
  const { path } = broker.folder;
  const { nodeName: node } = settings;
  const stored = await readClusterMark(path);
  if (stored && stored.node !== node)
    throw refusal(`data folder ${path} is that of the node ${stored.node}, not ${node}`);

  let mark = stored ?? { cluster: randomUUID(), node, catalogSequence: NOT_JOINED };
  const isUnbound = mark.catalogSequence === NOT_JOINED;
  if (!(await state.refresh()).cluster && isUnbound) {
    const record = withCopies({ id: mark.cluster, isReady: false, ...DEFAULT_COPIES }, settings);
    await assertHasAllData(broker);
    await writeClusterMark(path, mark);
    await state.update('cluster', 'settings', (known) => (known ? undefined : record));
  }
  const { cluster } = state.view;
  if (cluster?.id !== mark.cluster) {
    if (!cluster || !isUnbound)
      throw refusal(
        `data folder ${path} belongs to a cluster that this etcd does not have; check --etcd and --etcd-prefix, or delete its file "${CLUSTER_FILE}" to seed a new cluster from it`,
      );
    if (broker.vhosts.size + broker.users.size > 0)
      throw refusal(
        `data folder ${path} has data of its own, and the cluster exists already; only its first node can bring data`,
      );
    if (!cluster.isReady) return undefined;
  } else if (!cluster.isReady) await seed(broker, state, node);

  // Bad settings are refused before the node joins.
  withCopies(cluster, settings);
  mark = { ...mark, cluster: cluster.id, catalogSequence: Math.max(mark.catalogSequence, 0) };
  await writeClusterMark(path, mark);
  return mark;
}

/** Stores this node's replica settings. Call it only after joining, since fewer replicas delete copies. */
export async function setCopies(state: SharedState, settings: ClusterSettings): Promise<void> {
  await state.update('cluster', 'settings', (known) => {
    const wanted = known && withCopies(known, settings);
    return JSON.stringify(wanted) === JSON.stringify(known) ? undefined : wanted;
  });
}

function withCopies(record: ClusterRecord, settings: ClusterSettings): ClusterRecord {
  const replicas = settings.replicas ?? record.replicas;
  const minInSync = settings.minInSync ?? record.minInSync;
  if (settings.minInSync !== undefined && minInSync > replicas)
    throw new StartupError(
      'INVALID_OPTION',
      `${minInSync} copies cannot be in sync while a vhost has ${replicas}`,
    );
  return { ...record, replicas, minInSync };
}

/** A vhost with no database here would start empty, and the node that has its data must be wiped to join. */
async function assertHasAllData({ folder, vhosts }: Broker): Promise<void> {
  const missing = [];
  for (const { name, record } of vhosts.values())
    if (!(await hasDatabase(folder.path, record.id)))
      missing.push(`${JSON.stringify(name)} (${VHOSTS}/${record.id})`);
  if (missing.length > 0)
    throw refusal(
      `data folder ${folder.path} cannot seed a cluster without the data of these vhosts: ${missing.join(', ')}; copy each from a node that has it, or start without --etcd and delete the vhost`,
    );
}

async function seed(broker: Broker, state: SharedState, node: string): Promise<void> {
  const placement: Placement = { epoch: 0, replicas: [node], inSync: [], founder: node };
  const writes = [...broker.users].flatMap(([name, record]) => writesOf({ kind: 'user', name, record }));
  for (const { name, record } of broker.vhosts.values()) {
    writes.push(...writesOf({ kind: 'vhost', name, record }), {
      key: stateKey('vhosts', record.id),
      value: placement,
    });
  }
  for (const batch of batchesOf(writes)) await state.etcd.transact({}, batch);
  await state.update('catalog', 'version', () => ({ sequence: 1 }));
  await state.update('cluster', 'settings', (known) => known && { ...known, isReady: true });
}
