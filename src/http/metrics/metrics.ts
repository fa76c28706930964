import { type IntervalHistogram, monitorEventLoopDelay } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { nodeNameOf, PRODUCT_VERSION, RABBITMQ_LEVEL } from '../../base/product.js';
import type { Vhost } from '../../broker/vhost.js';
import type { Queue } from '../../engine/port/queue.js';
import type { VhostTraffic } from '../../engine/port/traffic.js';
import { connectionsOf } from '../caller.js';
import type { ApiContext } from '../route.js';
import { clusterNameOf } from '../routes/overview.js';
import { ofVhostTraffic, oldestMessageAge, sumOf } from '../stats/figures.js';
import { addCluster } from './cluster-metrics.js';
import { Exposition, labels, type Sample } from './exposition.js';
import { addShovels } from './shovel-metrics.js';
import { addStreamGroups } from './stream-metrics.js';

const LAG_PROBE_MS = 20;

type QueueMetric = [name: string, help: string, measure: (queue: Queue, vhost: Vhost) => number | undefined];

const QUEUE_METRICS: QueueMetric[] = [
  [
    'rabbitmq_queue_messages',
    'All messages: ready, unacknowledged, delayed, retrying and held',
    (queue) => queue.counts().total,
  ],
  ['rabbitmq_queue_messages_ready', 'Messages ready for delivery', (queue) => queue.readyCount],
  [
    'rabbitmq_queue_messages_unacked',
    'Messages delivered and not yet settled',
    (queue) => queue.counts().unacknowledged,
  ],
  ['rabbitmq_queue_messages_bytes', 'Size of all the bodies', (queue) => queue.usage().bodyBytes],
  ['rabbitmq_queue_consumers', 'Consumers', (queue) => queue.consumerCount],
  [
    'rabbitmq_queue_messages_published_total',
    'Messages put in the queue',
    (queue) => queue.traffic.published,
  ],
  ['rabbitmq_queue_messages_acked_total', 'Messages acknowledged', (queue) => queue.traffic.acknowledged],
  [
    'leveret_queue_oldest_message_age_seconds',
    'Age of the oldest ready message',
    (queue, vhost) => oldestMessageAge(vhost, queue) ?? 0,
  ],
  ['leveret_queue_paused', 'Whether deliveries are paused', (queue) => Number(queue.isPaused)],
];

/** Only the queues that use a feature have its samples. */
const FEATURE_METRICS: QueueMetric[] = [
  ['leveret_queue_messages_delayed', 'Messages that are not due yet', (queue) => queue.counts().delayed],
  ['leveret_queue_messages_retrying', 'Messages that wait for a retry', (queue) => queue.counts().retrying],
  ['leveret_queue_messages_held', 'Dead letters that no queue has taken yet', (queue) => queue.counts().held],
  [
    'leveret_queue_messages_duplicate_total',
    'Duplicates that were not enqueued',
    (queue) => (queue.counts().deduplicationIds === undefined ? undefined : queue.traffic.duplicates),
  ],
  ['leveret_queue_deduplication_ids', 'Ids that are remembered', (queue) => queue.counts().deduplicationIds],
  [
    'leveret_queue_groups_busy',
    'Ordered groups with a message out, retrying or lined up',
    (queue) => queue.counts().busyGroups,
  ],
];

/** The name after `rabbitmq_global_messages_`, the help, and the figure that it counts. */
const GLOBAL_COUNTERS = [
  ['received_total', 'Messages received from publishers', 'publish'],
  ['confirmed_total', 'Messages confirmed to publishers', 'confirm'],
  ['unroutable_dropped_total', 'Unroutable messages dropped', 'drop_unroutable'],
  ['unroutable_returned_total', 'Unroutable messages returned', 'return_unroutable'],
  ['delivered_total', 'Messages delivered', 'deliver_get'],
  ['delivered_consume_manual_ack_total', 'Messages delivered to consumers that ack', 'deliver'],
  ['delivered_consume_auto_ack_total', 'Messages delivered to no-ack consumers', 'deliver_no_ack'],
  ['delivered_get_manual_ack_total', 'Messages fetched to be acked', 'get'],
  ['delivered_get_auto_ack_total', 'Messages fetched no-ack', 'get_no_ack'],
  ['redelivered_total', 'Messages delivered again', 'redeliver'],
  ['acknowledged_total', 'Messages acknowledged', 'ack'],
] as const;

/** `GET /metrics`. The names are RabbitMQ's where the meaning is the same, and start with `leveret_` elsewhere. */
export class Metrics {
  /** Started by the first scrape, since probing keeps an idle broker awake. */
  private lag: IntervalHistogram | undefined;
  /** A deleted vhost's counts stay in the global counters, which must never fall. */
  private counted = new Set<VhostTraffic>();
  private ofDeletedVhosts: Record<string, number> = {};

  constructor(private readonly context: ApiContext) {}

  stop(): void {
    this.lag?.disable();
  }

  async text(): Promise<string> {
    const { broker, cluster } = this.context;
    // Each vhost is reported by its leader alone, so that sums over the nodes are right.
    const vhosts = [...broker.vhosts.values()].filter(({ isRunning }) => isRunning || !cluster);
    const out = new Exposition();
    this.addProcess(out, await broker.diskAlarm.freeBytes());
    this.addTotals(out, vhosts);
    if (cluster) addCluster(out, cluster);
    addVhosts(out, vhosts);
    addStreamGroups(out, vhosts);
    addShovels(out, vhosts, this.context.shovels);
    const queues = vhosts.flatMap((vhost) =>
      Array.from(vhost.topology.queues.values(), (queue) => ({
        vhost,
        queue,
        named: labels({ vhost: vhost.name, queue: queue.name }),
      })),
    );
    for (const [name, help, measure] of [...QUEUE_METRICS, ...FEATURE_METRICS]) {
      out.add(
        name,
        help,
        queues.flatMap(({ vhost, queue, named }): Sample[] => {
          const value = measure(queue, vhost);
          return value === undefined ? [] : [[named, value]];
        }),
      );
      await nextTurn();
    }
    return out.toString();
  }

  private addProcess(out: Exposition, diskFree: number): void {
    const { broker, door, startedAt } = this.context;
    const { budget, syncTimes, clock } = broker.context;
    out.add('rabbitmq_identity_info', 'The node', [
      [
        labels({ rabbitmq_node: nodeNameOf(broker.context), rabbitmq_cluster: clusterNameOf(this.context) }),
        1,
      ],
    ]);
    out.add('rabbitmq_build_info', 'Versions', [
      [labels({ rabbitmq_version: RABBITMQ_LEVEL, product_version: PRODUCT_VERSION }), 1],
    ]);
    out.add(
      'rabbitmq_process_resident_memory_bytes',
      'Memory that the process takes',
      process.memoryUsage.rss(),
    );
    out.add('rabbitmq_disk_space_available_bytes', 'Free space for the data folder', diskFree);
    out.add(
      'rabbitmq_disk_space_available_limit_bytes',
      'Below this, publishers are blocked',
      broker.diskAlarm.limit,
    );
    out.add(
      'rabbitmq_alarms_free_disk_space_watermark',
      'Whether the disk alarm is on',
      Number(broker.diskAlarm.isOn),
    );
    out.add('leveret_uptime_seconds', 'Time since the start', (clock.now() - startedAt) / 1000);
    out.add('leveret_memory_budget_bytes', 'The memory budget', budget.limit);
    out.add('leveret_memory_budget_used_bytes', 'How much of the budget is in use', budget.used);
    out.addHistogram('leveret_sync_duration_seconds', 'Time to write and sync a commit', syncTimes);
    if (door.certificates)
      out.add(
        'leveret_certificate_expiry_timestamp_seconds',
        'When the TLS certificate expires',
        door.certificates.expiresAt / 1000,
      );

    this.lag ??= monitorEventLoopDelay({ resolution: LAG_PROBE_MS });
    this.lag.enable();
    const beyondProbe = (nanoseconds: number) => Math.max(nanoseconds / 1e6 - LAG_PROBE_MS, 0) / 1000;
    out.add(
      'leveret_event_loop_lag_p99_seconds',
      'Event-loop lag since the last scrape',
      beyondProbe(this.lag.percentile(99)),
    );
    out.add(
      'leveret_event_loop_lag_max_seconds',
      'Worst event-loop lag since the last scrape',
      beyondProbe(this.lag.max),
    );
    this.lag.reset();
  }

  private addTotals(out: Exposition, vhosts: Vhost[]): void {
    const figuresOf = (all: Iterable<VhostTraffic>) =>
      Array.from(all, (traffic) => ofVhostTraffic(traffic).figures);
    const current = new Set(vhosts.map(({ engine }) => engine.traffic));
    this.ofDeletedVhosts = sumOf([
      this.ofDeletedVhosts,
      ...figuresOf([...this.counted].filter((each) => !current.has(each))),
    ]);
    this.counted = current;
    const totals = sumOf([this.ofDeletedVhosts, ...figuresOf(current)]);
    const protocol = labels({ protocol: 'amqp091' });
    for (const [name, help, figure] of GLOBAL_COUNTERS)
      out.add(`rabbitmq_global_messages_${name}`, help, [[protocol, totals[figure] ?? 0]]);

    const clients = connectionsOf(vhosts).map(({ client }) => client);
    const queues = vhosts.flatMap(({ topology }) => [...topology.queues.values()]);
    out.add('rabbitmq_connections', 'Open connections', clients.length);
    out.add(
      'rabbitmq_channels',
      'Open channels',
      clients.reduce((count, client) => count + client.channels.size, 0),
    );
    out.add(
      'rabbitmq_consumers',
      'Consumers',
      queues.reduce((count, queue) => count + queue.consumerCount, 0),
    );
    out.add('rabbitmq_queues', 'Queues', queues.length);
  }
}

function addVhosts(out: Exposition, vhosts: Vhost[]): void {
  const add = (name: string, help: string, measure: (vhost: Vhost) => number) =>
    out.add(
      name,
      help,
      vhosts.map((vhost) => [labels({ vhost: vhost.name }), measure(vhost)]),
    );
  const addEach = (
    name: string,
    help: string,
    label: string,
    figuresOf: (vhost: Vhost) => Record<string, number>,
  ) =>
    out.add(
      name,
      help,
      vhosts.flatMap((vhost) =>
        Object.entries(figuresOf(vhost)).map(
          ([key, value]): Sample => [labels({ vhost: vhost.name, [label]: key }), value],
        ),
      ),
    );

  add('leveret_vhost_up', 'Whether the vhost is running', (vhost) => Number(vhost.isRunning));
  add(
    'leveret_vhost_stored_bytes',
    'What counts against max-stored-bytes',
    (vhost) => vhost.engine.usage().stored,
  );
  add('leveret_vhost_memory_bytes', 'Its share of the memory budget', ({ engine }) => engine.usage().memory);
  add(
    'leveret_vhost_blocked_connections',
    'Connections held by a limit',
    ({ clients }) => [...clients.values()].filter((client) => client.isBlocked).length,
  );
  add(
    'leveret_spilled_bytes_total',
    'Transient data that the budget has pushed to disk',
    ({ engine }) => engine.usage().spilled,
  );
  add('leveret_disk_read_bytes_total', 'Data read back from disk', ({ engine }) => engine.usage().read);
  add(
    'leveret_messages_dead_lettered_total',
    'Messages dead-lettered',
    ({ engine }) => engine.traffic.deadLettered,
  );
  addEach(
    'leveret_exchange_messages_delayed',
    'Messages that a delayed exchange keeps',
    'exchange',
    ({ topology }) =>
      Object.fromEntries(
        [...topology.exchanges.values()].flatMap(({ name, delayQueue }) =>
          delayQueue ? [[name, delayQueue.waitingCount]] : [],
        ),
      ),
  );
  addEach(
    'leveret_messages_discarded_total',
    'Messages that the broker let go of',
    'reason',
    ({ engine }) => engine.traffic.discarded,
  );
  addEach('leveret_vhost_limit', 'The limits that are set', 'limit', ({ record }) => record.limits);
}
