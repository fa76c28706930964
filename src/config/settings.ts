import { StartupError } from '../base/errors.js';
import { isRange } from '../network/address-ranges.js';
import type { Plugin } from '../plugins/plugin.js';
import { CLUSTER_SETTINGS, type ClusterOptions, findClusterConflict } from './cluster-settings.js';
import {
  COUNT,
  HOST,
  itemsOf,
  NAME,
  PATH,
  PORT,
  type Port,
  parseName,
  SECRET,
  type Setting,
} from './setting.js';
import { parseSize } from './sizes.js';

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const SMALLEST_BUDGET = 2 ** 20;

export interface Settings extends ClusterOptions {
  dataDir: string;
  amqpPort: Port;
  httpPort: Port;
  bind: string;
  memoryBudget: number;
  diskFreeLimit: number;
  maxConnections: number | undefined;
  logLevel: LogLevel;
  vhosts: string[];
  defaultUser: string | undefined;
  defaultPassword: string | undefined;
  defaultVhost: string;
  definitions: string | undefined;
  plugins: readonly (Plugin | string)[];
  tlsCert: string | undefined;
  tlsKey: string | undefined;
  tlsCa: string | undefined;
  tlsClientCert: 'optional' | 'required';
  amqpsPort: Port;
  httpsPort: Port;
  mqttPort: Port;
  mqttsPort: Port;
  stompPort: Port;
  stompsPort: Port;
  websocketOrigins: string[];
  proxyProtocolFrom: string[];
}

export type SettingName = keyof Settings;

function parseBudget(value: unknown): number | undefined {
  const bytes = parseSize(String(value));
  return bytes >= SMALLEST_BUDGET ? bytes : undefined;
}

function parseVhosts(value: unknown): string[] | undefined {
  const names = itemsOf(value);
  return names.every(parseName) ? (names as string[]) : undefined;
}

/** Each item is checked when it is loaded, where the error can name it. */
function parsePlugins(value: unknown): Settings['plugins'] | undefined {
  const plugins = itemsOf(value);
  return plugins.includes('') ? undefined : (plugins as Settings['plugins']);
}

/** As a browser writes them: in lower case, with no default port and no slash at the end. */
function parseOrigins(value: unknown): string[] | undefined {
  const origins = itemsOf(value).map((item) => {
    const url = typeof item === 'string' && URL.canParse(item) ? new URL(item) : undefined;
    return url?.host && url.pathname.length <= 1 ? `${url.protocol}//${url.host}` : item === '*' && item;
  });
  return origins.includes(false) ? undefined : (origins as string[]);
}

function parseRanges(value: unknown): string[] | undefined {
  const ranges = itemsOf(value);
  return ranges.every(isRange) ? ranges : undefined;
}

/** Every setting, once: flags, variables, the config file and `startBroker` all follow this table. */
export const SETTINGS: { [Name in SettingName]: Setting<Settings[Name]> } = {
  dataDir: {
    description: 'Folder for definitions and messages',
    fallback: 'leveret-data',
    ...PATH,
  },
  amqpPort: { description: 'Port for AMQP clients, or off', fallback: '5672', ...PORT },
  httpPort: { description: 'Port for the management API, or off', fallback: '15672', ...PORT },
  bind: {
    description: 'Address to listen on, such as 0.0.0.0',
    fallback: 'localhost',
    ...HOST,
  },
  memoryBudget: {
    description: 'Memory for waiting messages; the rest go to disk',
    fallback: '128MiB',
    expected: 'a size of 1MiB or more, such as 64MiB or 2GiB',
    parse: parseBudget,
  },
  diskFreeLimit: {
    description: 'Publishers are blocked while the disk has less free',
    fallback: '128MiB',
    expected: 'a size, such as 2GiB, or 0 for no limit',
    parse: (value) => (parseSize(String(value)) >= 0 ? parseSize(String(value)) : undefined),
  },
  maxConnections: {
    description:
      'Connections of all messaging protocols; by default 100000, or three quarters of the open-file limit if that is less',
    ...COUNT,
  },
  logLevel: {
    description: LOG_LEVELS.join(', '),
    fallback: 'info',
    expected: `one of ${LOG_LEVELS.join(', ')}`,
    parse: (value) => LOG_LEVELS.find((level) => level === String(value).toLowerCase()),
  },
  vhosts: {
    description: 'More vhosts to create, separated by commas',
    fallback: '',
    expected: 'a list of names of 1 to 255 bytes',
    parse: parseVhosts,
  },
  defaultUser: {
    description: 'The first user, in place of guest',
    rabbitVariable: 'RABBITMQ_DEFAULT_USER',
    ...NAME,
  },
  defaultPassword: {
    description: 'Its password; other programs can see a flag, so prefer the variable',
    rabbitVariable: 'RABBITMQ_DEFAULT_PASS',
    ...SECRET,
  },
  defaultVhost: {
    description: 'The first vhost',
    fallback: '/',
    rabbitVariable: 'RABBITMQ_DEFAULT_VHOST',
    ...NAME,
  },
  definitions: { description: 'Definitions file, or folder of them, to import at each start', ...PATH },
  plugins: {
    description: 'Module with exchange types, an authenticator or an authoriser; may be repeated',
    fallback: '',
    itemFlag: 'plugin',
    isPath: true,
    expected: 'a list of paths',
    parse: parsePlugins,
  },
  tlsCert: { description: 'Certificate chain in PEM, which switches TLS on', ...PATH },
  tlsKey: { description: 'Its private key in PEM', ...PATH },
  tlsCa: { description: "Authority in PEM that signs messaging clients' certificates", ...PATH },
  tlsClientCert: {
    description: 'Whether such a certificate is optional or required',
    fallback: 'optional',
    expected: 'optional or required',
    parse: (value) => (value === 'optional' || value === 'required' ? value : undefined),
  },
  amqpsPort: { description: 'Port for AMQP over TLS', fallback: '5671', ...PORT },
  httpsPort: { description: 'Port for the management API over TLS', fallback: '15671', ...PORT },
  mqttPort: { description: 'Port for MQTT clients, such as 1883', fallback: 'off', ...PORT },
  mqttsPort: { description: 'Port for MQTT over TLS, such as 8883', fallback: 'off', ...PORT },
  stompPort: { description: 'Port for STOMP clients, such as 61613', fallback: 'off', ...PORT },
  stompsPort: { description: 'Port for STOMP over TLS, such as 61614', fallback: 'off', ...PORT },
  websocketOrigins: {
    description: 'Origins whose pages may connect by WebSocket, separated by commas, or *',
    fallback: '',
    expected: 'a list of origins such as https://shop.example, or *',
    parse: parseOrigins,
  },
  proxyProtocolFrom: {
    description: 'Addresses or ranges of load balancers that send a PROXY header, separated by commas',
    fallback: '',
    expected: 'a list of addresses or ranges such as 10.0.0.0/24',
    parse: parseRanges,
  },
  ...CLUSTER_SETTINGS,
};

export const SETTING_NAMES = Object.keys(SETTINGS) as SettingName[];

export function invalidOption(message: string): StartupError {
  return new StartupError('INVALID_OPTION', message);
}

/** A value as it was given, and what the user called it there. */
export interface Given {
  value: unknown;
  origin: string;
}

/** Checks each setting that `find` has a value for, and gives the others their defaults. */
export function resolveSettings(find: (name: SettingName) => Given | undefined): Settings {
  const entries = SETTING_NAMES.map((name) => {
    const { fallback, expected, parse, isSecret } = SETTINGS[name];
    const { value, origin } = find(name) ?? { value: fallback, origin: name };
    const parsed = value === undefined ? undefined : parse(value);
    if (parsed !== undefined || value === undefined) return [name, parsed];
    throw invalidOption(`${origin} must be ${expected}${isSecret ? '' : `, not ${JSON.stringify(value)}`}`);
  });
  const settings: Settings = Object.fromEntries(entries);
  const conflict = findConflict(settings) ?? findClusterConflict(settings);
  if (conflict) throw invalidOption(conflict);
  return settings;
}

function findConflict(settings: Settings): string | undefined {
  const { defaultUser, defaultPassword, tlsCert, tlsKey, tlsCa } = settings;
  const isOff = (plain: Port, secure: Port): boolean => plain === 'off' && (secure === 'off' || !tlsCert);
  if (defaultUser && !defaultPassword) return 'a default user needs a default password';
  if (!tlsCert !== !tlsKey || (tlsCa && !tlsCert)) return 'TLS needs both a certificate and its key';
  if (!tlsCert && (settings.mqttsPort !== 'off' || settings.stompsPort !== 'off'))
    return 'a TLS port needs a certificate and its key';
  if (settings.tlsClientCert === 'required' && !tlsCa)
    return 'required client certificates need a TLS authority to check them';
  if (isOff(settings.amqpPort, settings.amqpsPort) || isOff(settings.httpPort, settings.httpsPort)) {
    return 'a plain port can be off only while its TLS port is on';
  }
  return undefined;
}
