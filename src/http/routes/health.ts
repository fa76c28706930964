import { z } from 'zod';
import type { Broker } from '../../broker/broker.js';
import { explainBlock } from '../../broker/publish-gate.js';
import { integer, parseShape } from '../../definitions/shapes.js';
import { type ClusterReport, liveCopiesOf, type VhostReport } from '../../display/cluster.js';
import { type ApiContext, Reply, type Route, route } from '../route.js';
import { listenerViews } from './overview.js';

const role = 'management';
const OK = new Reply(200, { status: 'ok' });
const DISK_ALARM = check(false, 'The disk alarm is on');
const DAYS = { days: 1, weeks: 7, months: 30, years: 365 };
const expiryParams = z.object({ within: integer, unit: z.enum(['days', 'weeks', 'months', 'years']) });

function check(isHealthy: boolean, reason: string): Reply {
  return isHealthy ? OK : new Reply(503, { status: 'failed', reason });
}

/** The reasons name no vhost, since any tenant may ask. */
function healthOfOwnVhosts({ vhosts }: Broker): Reply {
  const areRunning = [...vhosts.values()].every((vhost) => vhost.isRunning);
  return check(areRunning, 'A vhost has stopped after a storage failure');
}

/** Whether a load balancer should send clients to this node. It makes no request to another node. */
export function healthOfService({ broker, cluster }: ApiContext): Reply {
  if (!cluster) return healthOfOwnVhosts(broker);
  const reason = cluster.whyNotInService();
  return check(reason === undefined, String(reason));
}

function healthOfSharedVhosts({ vhosts, etcd_refusal }: ClusterReport): Reply {
  return check(
    vhosts.every(({ state }) => state === 'running'),
    etcd_refusal
      ? 'A vhost cannot get over a failure while etcd refuses writes'
      : 'A vhost has no leader, or too few copies in sync',
  );
}

async function healthOfVhosts({ broker, cluster }: ApiContext): Promise<Reply> {
  return cluster ? healthOfSharedVhosts(await cluster.status.report()) : healthOfOwnVhosts(broker);
}

function healthOfEtcd(report: Pick<ClusterReport, 'etcd_reachable' | 'etcd_refusal'>): Reply {
  if (!report.etcd_reachable) return check(false, 'etcd cannot be reached');
  return check(!report.etcd_refusal, 'etcd refuses writes');
}

function localAlarms({ broker, cluster }: ApiContext): Reply {
  if (broker.diskAlarm.isOn) return DISK_ALARM;
  if (!cluster) return healthOfOwnVhosts(broker);
  const { isReachable, refusal = null } = cluster.node.state;
  return healthOfEtcd({ etcd_reachable: isReachable, etcd_refusal: refusal });
}

async function allAlarms(context: ApiContext): Promise<Reply> {
  const { cluster } = context;
  const local = localAlarms(context);
  if (!cluster || local !== OK) return local;
  if (cluster.isAnyLowOnDisk) return DISK_ALARM;
  const report = await cluster.status.report();
  const etcd = healthOfEtcd(report);
  return etcd === OK ? healthOfSharedVhosts(report) : etcd;
}

/** A single node passes, as in RabbitMQ. */
async function quorumWithoutNode({ cluster }: ApiContext): Promise<Reply> {
  if (!cluster) return OK;
  const report = await cluster.status.report();
  const { node, vhosts, min_in_sync } = report;
  if (healthOfEtcd(report) !== OK && vhosts.some(({ in_sync }) => in_sync.includes(node)))
    return check(false, 'While etcd takes no writes, a vhost cannot do without any copy that is in sync');
  const needsNode = (vhost: VhostReport): boolean => {
    // With no leader, it is not known which of the other copies are up to date.
    if (vhost.state === 'leaderless') return vhost.in_sync.includes(node);
    const copies = liveCopiesOf(vhost);
    return copies.includes(node) && copies.length <= min_in_sync;
  };
  return check(!vhosts.some(needsNode), 'Without this node, a vhost would have too few copies in sync');
}

function checkAt(name: string, summary: string, health: (context: ApiContext) => unknown): Route {
  return route(`GET /api/health/checks/${name}`, { role, summary }, health);
}

export const healthRoutes = [
  checkAt('virtual-hosts', 'Check that every vhost is running', healthOfVhosts),
  checkAt('is-in-service', 'Check that this node should be given clients', healthOfService),
  checkAt('ready-to-serve-clients', 'Check that this node should be given clients', healthOfService),
  checkAt('alarms', 'Check that no node has an alarm and every vhost is running', allAlarms),
  checkAt('local-alarms', 'Check this node for alarms', localAlarms),
  route('GET /api/healthchecks/node', { role, summary: 'Check this node for alarms' }, localAlarms),
  checkAt('node-is-quorum-critical', 'Check that every vhost can do without this node', quorumWithoutNode),
  route(
    'GET /api/aliveness-test/:vhost',
    { role, summary: 'Check that a vhost is running and its commits finish' },
    ({ caller, params }) => {
      const { commitBlock } = caller.vhost(params.vhost).gate;
      return commitBlock
        ? check(false, `No commit can finish: ${explainBlock(commitBlock)}`)
        : caller.inVhost(params.vhost, () => OK);
    },
  ),

  route(
    'GET /api/health/checks/port-listener/:port',
    { role, summary: 'Check that the broker listens on a port' },
    (request) => {
      const { port } = parseShape(z.object({ port: integer }), request.params);
      const isListening = listenerViews(request).some((listener) => listener.port === port);
      return check(isListening, 'No active listener');
    },
  ),

  route(
    'GET /api/health/checks/protocol-listener/:protocol',
    { role, summary: 'Check that the broker listens for a protocol' },
    (request) => {
      const wanted = request.params.protocol
        .toLowerCase()
        .replace(/0-?9-?1/, '')
        .replace(/^(amqp|mqtt|stomp)s$/, '$1/ssl');
      const isListening = listenerViews(request).some((listener) => listener.protocol === wanted);
      return check(isListening, 'No active listener');
    },
  ),

  route(
    'GET /api/health/checks/certificate-expiration/:within/:unit',
    { role, summary: 'Check that the certificate does not expire soon' },
    ({ broker, listenerSet, params }) => {
      const { within, unit } = parseShape(expiryParams, params);
      const horizon = broker.context.clock.wall() + within * DAYS[unit] * 86_400_000;
      const expiresAt = listenerSet.certificates?.expiresAt ?? Number.POSITIVE_INFINITY;
      return check(expiresAt > horizon, 'Certificates expiring');
    },
  ),
];
