import type { Logger } from 'pino';
import type { Plugin } from '../plugins/plugin.js';
import type { ClusterOptions } from './cluster-settings.js';
import type { Port } from './setting.js';
import { invalidOption, type LogLevel, resolveSettings, SETTING_NAMES, type Settings } from './settings.js';

interface CommonOptions extends Partial<Omit<ClusterOptions, 'etcdCompactAfter'>> {
  /** What a cluster writes before it compacts an etcd that others may use. Default 128 MiB; 0 never compacts. */
  etcdCompactAfter?: number | string;
  /** Default 5672. With 0 the system picks a free port. */
  amqpPort?: Port;
  /** Default 15672. With 0 the system picks a free port. */
  httpPort?: Port;
  /** The address to listen on. The default, `localhost`, is both 127.0.0.1 and ::1. */
  bind?: string;
  /** Memory for waiting messages, in bytes or as text such as `'64MiB'`. Default 128 MiB. */
  memoryBudget?: number | string;
  /** Publishers are blocked while the disk has less free. Default 128 MiB, and none if `ephemeral`. */
  diskFreeLimit?: number | string;
  /** Of all messaging protocols. Default 100,000, or three quarters of the open-file limit if that is less. */
  maxConnections?: number;
  /** More vhosts to create, if they are not there yet. */
  vhosts?: readonly string[];
  /** The user made at the first start, in place of guest. */
  defaultUser?: string;
  defaultPassword?: string;
  /** The vhost made at the first start. Default `/`. */
  defaultVhost?: string;
  /** The path of a definitions file to import. */
  definitions?: string;
  /** Plugins, or the paths of modules whose default export is one. They are asked in this order. */
  plugins?: readonly (Plugin | string)[];
  /** Paths of PEM files. A certificate and its key switch the TLS ports on. */
  tlsCert?: string;
  tlsKey?: string;
  /** The path of the authority that signs messaging clients' certificates. */
  tlsCa?: string;
  /** Default `optional`. */
  tlsClientCert?: 'optional' | 'required';
  /** Default 5671. */
  amqpsPort?: Port;
  /** Default 15671. */
  httpsPort?: Port;
  /** Each of these four is off until it is given. With 0 the system picks a free port. */
  mqttPort?: Port;
  mqttsPort?: Port;
  stompPort?: Port;
  stompsPort?: Port;
  /** The origins whose pages may connect by WebSocket, such as `https://shop.example`, or `*`. */
  websocketOrigins?: readonly string[];
  /** Load balancers whose connections must start with a PROXY header, such as `10.0.0.5` or `10.0.0.0/24`. */
  proxyProtocolFrom?: readonly string[];
  /** The level of the JSON log on standard error. Default `error`. */
  logLevel?: LogLevel;
  /** A pino logger to use in its place. */
  logger?: Logger;
  /** Gives up a start that is waiting for etcd. */
  signal?: AbortSignal;
}

interface KeptData {
  /** The folder that holds definitions and messages. It is made if it is missing. */
  dataDir: string;
  ephemeral?: false;
}

interface ThrowawayData {
  /** Keeps nothing: the data goes to a temporary folder, unsynced, which `close` removes. */
  ephemeral: true;
  dataDir?: undefined;
}

export type BrokerOptions = CommonOptions & (KeptData | ThrowawayData);

/** Checks options that may come from untyped code. An ephemeral broker has no `dataDir`. */
export function checkOptions(
  options: BrokerOptions | undefined,
): Omit<Settings, 'dataDir'> & { dataDir?: string } {
  const known: string[] = [...SETTING_NAMES, 'ephemeral', 'logger', 'signal'];
  const unknown = Object.keys(options ?? {}).find((name) => !known.includes(name));
  if (unknown)
    throw invalidOption(`unknown option ${JSON.stringify(unknown)}; the options are ${known.join(', ')}`);
  if (!options || (options.ephemeral === true) === (options.dataDir !== undefined)) {
    throw invalidOption('give either dataDir, to keep the data, or ephemeral: true, to keep nothing');
  }
  // Inside someone else's process, only failures are worth a line.
  const logLevel = options.logLevel ?? 'error';
  // A test suite must not hang because its container's temporary folder is small.
  const given = {
    ...options,
    logLevel,
    diskFreeLimit: options.diskFreeLimit ?? (options.ephemeral ? 0 : undefined),
  };
  const settings = resolveSettings((name) =>
    given[name] === undefined ? undefined : { value: given[name], origin: name },
  );
  return options.ephemeral ? { ...settings, dataDir: undefined } : settings;
}
