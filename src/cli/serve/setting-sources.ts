import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { messageOf } from '../../base/errors.js';
import {
  type Given,
  invalidOption,
  resolveSettings,
  SETTING_NAMES,
  type SettingName,
  type Settings,
} from '../../config/settings.js';

export function flagOf(name: SettingName): string {
  return name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

function variableOf(flag: string): string {
  return `LEVERET_${flag.toUpperCase().replaceAll('-', '_')}`;
}

/** A flag wins over a variable, and a variable over the config file. */
export async function gatherSettings(
  flags: Record<string, unknown>,
  env: NodeJS.ProcessEnv,
): Promise<Settings> {
  const find = (flag: string): Given | undefined => {
    if (flags[flag] !== undefined) return { value: flags[flag], origin: `--${flag}` };
    const variable = variableOf(flag);
    return env[variable] ? { value: env[variable], origin: variable } : undefined;
  };
  const config = find('config');
  const file = config && (await readConfigFile(String(config.value)));
  return resolveSettings((name) => find(flagOf(name)) ?? file?.get(name));
}

async function readConfigFile(path: string): Promise<Map<SettingName, Given>> {
  const given = new Map<SettingName, Given>();
  for (const [key, raw] of Object.entries(await parseConfigFile(path))) {
    const name = SETTING_NAMES.find((known) => key === known || key === flagOf(known));
    if (!name) {
      throw invalidOption(
        `${path}: unknown setting ${JSON.stringify(key)}; the settings are ${SETTING_NAMES.map(flagOf).join(', ')}`,
      );
    }
    if (given.has(name)) throw invalidOption(`${path}: ${flagOf(name)} is set twice`);
    // The file means the same whichever folder the broker is started from.
    const value =
      name === 'dataDir' && typeof raw === 'string' && raw !== '' ? resolve(dirname(path), raw) : raw;
    given.set(name, { value, origin: `${key} in ${path}` });
  }
  return given;
}

/** YAML, and so JSON too. Every scalar is read as text, as it would be in a flag. */
async function parseConfigFile(path: string): Promise<object> {
  const { parse } = await import('yaml');
  let content: unknown;
  try {
    content =
      parse(new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path)), { schema: 'failsafe' }) ??
      {};
  } catch (error) {
    throw invalidOption(`cannot read config file ${path}: ${messageOf(error).replace(/:?\n.*/s, '')}`);
  }
  if (typeof content === 'object' && content !== null && !Array.isArray(content)) return content;
  throw invalidOption(`${path} must be YAML or JSON with one key per setting, such as "amqp-port: 5672"`);
}
