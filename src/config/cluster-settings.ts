import { hostname } from 'node:os';
import { isLoopbackAddress } from '../network/peer.js';
import {
  COUNT,
  HOST,
  listOf,
  NAME,
  PATH,
  PORT,
  SECRET,
  type Setting,
  sizeFrom,
  type ValuesOf,
} from './setting.js';

export const DEFAULT_COPIES = { replicas: 3, minInSync: 2 };
const SHORTEST_SECRET = 16;

type ClusterValues = ValuesOf<typeof CLUSTER_SETTINGS> & { bind: string };

/** Those of a broker that is in a cluster. */
export interface ClusterSettings extends ClusterValues {
  nodeName: string;
  clusterSecret: string;
  advertise: string;
}

/** A login in a URL would end up in logs. */
function parseEndpoint(item: unknown): string | undefined {
  const url = String(item);
  return /^https?:\/\/[^/@?#]+:\d+\/?$/.test(url) && URL.canParse(url) ? url : undefined;
}

export const CLUSTER_SETTINGS = {
  /** The URLs of etcd's members, which make this broker a node of a cluster. */
  etcd: {
    description: "URLs of etcd's members, separated by commas, to run as a node of a cluster",
    fallback: '',
    isSecret: true,
    expected: 'a list of URLs such as http://etcd-1:2379, with no login in them',
    parse: listOf(parseEndpoint),
  },
  /** Letters, digits, `.`, `_`, `@` and `-`. It stays with the data folder. */
  nodeName: {
    description: "This node's name in the cluster",
    expected: 'up to 64 letters, digits, dots, hyphens, underscores and @',
    parse: (value) => (typeof value === 'string' && /^\w[\w.@-]{0,63}$/.test(value) ? value : undefined),
  },
  /** Default 25672. With 0 the system picks a free port. */
  clusterPort: {
    description: 'Port for the other nodes',
    fallback: '25672',
    expected: PORT.expected,
    parse: (value) => (value === 'off' ? undefined : (PORT.parse(value) as number | undefined)),
  },
  /** The same on all nodes, and of 16 characters or more. */
  clusterSecret: {
    description: 'The secret that all nodes share; give it as the variable LEVERET_CLUSTER_SECRET',
    isSecret: true,
    expected: `text of ${SHORTEST_SECRET} characters or more`,
    parse: (value) => (typeof value === 'string' && value.length >= SHORTEST_SECRET ? value : undefined),
  },
  /** How other nodes reach this one. By default `bind`, or the machine's name if that is all addresses. */
  advertise: { description: 'Host by which the other nodes reach this one', ...HOST },
  /** Copies of each vhost, for the whole cluster. Default 3. */
  replicas: { description: 'Copies of each vhost in the whole cluster; at first 3', ...COUNT },
  /** Copies that a confirm needs, for the whole cluster. Default 2. */
  minInSync: { description: 'Copies that a confirm needs in the whole cluster; at first 2', ...COUNT },
  /** The start of the cluster's keys in etcd. Default `/leveret/`. */
  etcdPrefix: {
    description: "Start of this cluster's keys in etcd",
    fallback: '/leveret/',
    expected: NAME.expected,
    parse: (value) => NAME.parse(value)?.replace(/\/?$/, '/'),
  },
  /** What a cluster writes before it compacts an etcd that others may use. Default 128 MiB; 0 never compacts. */
  etcdCompactAfter: {
    description: 'What the cluster writes before it compacts an etcd that other programs may use',
    fallback: '128MiB',
    expected: 'a size, such as 64MiB, or 0 to never compact',
    ...sizeFrom(0),
  },
  /** The login for etcd, with `etcdPassword`. */
  etcdUser: { description: 'Login for etcd', ...NAME },
  /** The password of `etcdUser`. */
  etcdPassword: { description: 'Its password; prefer the variable', ...SECRET },
  /** The path of the authority that signs etcd's certificate. */
  etcdCa: { description: "Authority in PEM that signs etcd's certificate", ...PATH },
  /** The path of a client certificate for etcd. */
  etcdCert: { description: 'Client certificate in PEM for etcd', ...PATH },
  /** The path of the key of `etcdCert`. */
  etcdKey: { description: 'Its private key in PEM', ...PATH },
} satisfies Record<string, Setting>;

const isLocal = (host: string): boolean => host === 'localhost' || isLoopbackAddress(host);

export function findClusterConflict(options: ClusterValues): string | undefined {
  const { etcd, nodeName, clusterSecret, advertise, bind } = options;
  if (etcd.length === 0) return nodeName && 'a node name is for a cluster, which needs the URL of etcd';
  if (!nodeName) return 'a cluster node needs a node name';
  if (!clusterSecret) return 'a cluster node needs the cluster secret, as in LEVERET_CLUSTER_SECRET';
  if (!options.etcdUser !== !options.etcdPassword) return 'a login for etcd needs both a user and a password';
  if (!options.etcdCert !== !options.etcdKey)
    return 'a certificate for etcd needs its key, and a key its certificate';
  if ((options.etcdCa || options.etcdCert) && etcd.some((url) => url.startsWith('http:')))
    return 'TLS files for etcd need URLs that start with https://';
  if (advertise && !isLocal(advertise) && isLocal(bind))
    return `other nodes cannot reach ${advertise} while this one is bound to ${bind}`;
  return undefined;
}

/** Nothing for a single node. */
export function clusterSettingsOf(options: ClusterValues): ClusterSettings | undefined {
  const { etcd, bind, advertise = ['0.0.0.0', '::'].includes(bind) ? hostname() : bind } = options;
  return etcd.length > 0 ? ({ ...options, advertise } as ClusterSettings) : undefined;
}
