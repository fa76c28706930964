import type { Logger } from 'pino';
import {
  invalidOption,
  resolveSettings,
  SETTING_NAMES,
  type SettingOptions,
  type Settings,
} from './settings.js';

interface CommonOptions extends Omit<SettingOptions, 'dataDir'> {
  /** A pino logger to use in place of the one on standard error. */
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
