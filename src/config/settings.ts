import { StartupError } from '../base/errors.js';

export const LOG_LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

const UNITS = new Map([
  ['', 1],
  ['b', 1],
  ['kb', 1e3],
  ['mb', 1e6],
  ['gb', 1e9],
  ['kib', 2 ** 10],
  ['mib', 2 ** 20],
  ['gib', 2 ** 30],
]);
const SMALLEST_BUDGET = 2 ** 20;

export interface Settings {
  dataDir: string;
  amqpPort: number;
  httpPort: number;
  bind: string;
  memoryBudget: number;
  logLevel: LogLevel;
  vhosts: string[];
}

export type SettingName = keyof Settings;

interface Setting<T> {
  description: string;
  /** As a user would write it. */
  fallback: string;
  /** Completes "must be ...". */
  expected: string;
  parse(value: unknown): T | undefined;
}

function parseText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

function parsePort(value: unknown): number | undefined {
  return /^\d+$/.test(String(value)) && Number(value) <= 65_535 ? Number(value) : undefined;
}

function parseBudget(value: unknown): number | undefined {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *([a-z]*)$/.exec(String(value).toLowerCase()) ?? [];
  const bytes = Math.floor(Number(amount) * (UNITS.get(unit) ?? Number.NaN));
  return bytes >= SMALLEST_BUDGET ? bytes : undefined;
}

function parseVhosts(value: unknown): string[] | undefined {
  const names = typeof value === 'string' ? value.split(',').map((name) => name.trim()) : value;
  const isName = (name: unknown) => typeof name === 'string' && name !== '' && Buffer.byteLength(name) <= 255;
  if (value === '') return [];
  return Array.isArray(names) && names.every(isName) ? names : undefined;
}

const PORT = { expected: 'a port from 0 to 65535', parse: parsePort };

/** Every setting, once: flags, variables, the config file and `startBroker` all follow this table. */
export const SETTINGS: { [Name in SettingName]: Setting<Settings[Name]> } = {
  dataDir: {
    description: 'Folder for definitions and messages',
    fallback: 'leveret-data',
    expected: 'a path',
    parse: parseText,
  },
  amqpPort: { description: 'Port for AMQP clients', fallback: '5672', ...PORT },
  httpPort: { description: 'Port for the management API', fallback: '15672', ...PORT },
  bind: {
    description: 'Address to listen on, such as 0.0.0.0',
    fallback: 'localhost',
    expected: 'an address or a host name',
    parse: parseText,
  },
  memoryBudget: {
    description: 'Memory for waiting messages; the rest go to disk',
    fallback: '128MiB',
    expected: 'a size of 1MiB or more, such as 64MiB or 2GiB',
    parse: parseBudget,
  },
  logLevel: {
    description: LOG_LEVELS.join(', '),
    fallback: 'info',
    expected: `one of ${LOG_LEVELS.join(', ')}`,
    parse: (value) => LOG_LEVELS.find((level) => level === String(value).toLowerCase()),
  },
  vhosts: {
    description: 'Vhosts to create beside /, separated by commas',
    fallback: '',
    expected: 'a list of names of 1 to 255 bytes',
    parse: parseVhosts,
  },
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
    const { fallback, expected, parse } = SETTINGS[name];
    const { value, origin } = find(name) ?? { value: fallback, origin: name };
    const parsed = parse(value);
    if (parsed === undefined)
      throw invalidOption(`${origin} must be ${expected}, not ${JSON.stringify(value)}`);
    return [name, parsed];
  });
  return Object.fromEntries(entries);
}
