import { type ClusterAlarms, ETCD_AWAY, ETCD_REFUSES } from '../../../display/cluster.js';
import { bytes, duration, plain } from '../../../display/format.js';
import { collection } from '../client/resources.js';
import { command } from '../command.js';
import { details, type Fields } from '../terminal/table.js';

type NodeView = { name: string; running: boolean };

const FIELDS: Fields = {
  product: 'product_name',
  version: 'product_version',
  url: 'url',
  cluster: 'cluster',
  alarm: [
    'alarms.cluster',
    (alarms: ClusterAlarms) =>
      alarms.etcd_unreachable ? ETCD_AWAY : alarms.etcd_refuses_writes ? ETCD_REFUSES : '',
  ],
  uptime: ['own.uptime', (ms: number) => duration(ms / 1000)],
  connections: 'object_totals.connections',
  channels: 'object_totals.channels',
  consumers: 'object_totals.consumers',
  queues: 'object_totals.queues',
  ready: 'queue_totals.messages_ready',
  unacked: 'queue_totals.messages_unacknowledged',
  'published/s': 'message_stats.publish_details.rate',
  'delivered/s': 'message_stats.deliver_get_details.rate',
  discarded: [
    'discarded_messages',
    (counts: object) => plain(Object.fromEntries(Object.entries(counts).filter(([, count]) => count > 0))),
  ],
  'memory budget': [
    'memory',
    ({ used, budget }: { used: number; budget: number }) => `${bytes(used)} of ${bytes(budget)}`,
  ],
  'process memory': ['own.mem_used', bytes],
  'disk free': ['own.disk_free', bytes],
};

export const status = command({
  usage: 'status',
  describe: 'Show the version, totals, rates and memory of a broker',
  examples: [
    ['status', 'The broker on this machine'],
    ['status --url https://mq.example.com:15671 --user ada', 'Another, asking for the password'],
  ],
  async run(_args, { api, output }) {
    const overview = await api.get<{ node: string }>(collection('overview'));
    // Only a monitoring user may see the nodes.
    const nodes = await api.probe(collection('nodes'));
    const report = {
      ...overview,
      url: api.target.url.href,
      nodes: (nodes.status === 200 ? nodes.body : []) as NodeView[],
    };
    const own = report.nodes.find(({ name }) => name === overview.node);
    const running = report.nodes.filter((node) => node.running).length;
    const cluster =
      report.nodes.length > 1
        ? `${running} of ${report.nodes.length} nodes running; this is ${overview.node}`
        : undefined;
    await output.show(report, () => details({ ...report, own, cluster }, FIELDS));
  },
});
