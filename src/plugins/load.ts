import { access } from 'node:fs/promises';
import { pathToFileURL } from 'node:url';
import type { Logger } from 'pino';
import type { Clock } from '../base/clock.js';
import { messageOf, StartupError } from '../base/errors.js';
import type { Authenticator } from '../broker/access/authenticator.js';
import type { Authoriser } from '../broker/access/authoriser.js';
import { ExchangeTypes } from '../routing/exchange-types.js';
import { faultLog } from './faults.js';
import { guardAuthenticator } from './guarded-authenticator.js';
import { guardAuthoriser } from './guarded-authoriser.js';
import { guardExchangeType } from './guarded-router.js';
import type { Plugin } from './plugin.js';
import { isObject, problemWith } from './shape.js';

export interface LoadedPlugins {
  /** The plugins' types and the built-in ones. */
  readonly exchangeTypes: ExchangeTypes;
  readonly authenticators: Authenticator[];
  readonly authorisers: Required<Authoriser>[];
}

/** Imports those that are paths, checks them all, and puts each part behind its guard. */
export async function loadPlugins(
  sources: readonly (Plugin | string)[],
  logger: Logger,
  clock: Clock,
): Promise<LoadedPlugins> {
  const loaded: LoadedPlugins = { exchangeTypes: new ExchangeTypes(), authenticators: [], authorisers: [] };
  for (const [index, source] of sources.entries()) {
    const label = labelOf(source, index);
    try {
      const plugin = typeof source === 'string' ? await importPlugin(source) : source;
      const problem = problemWith(plugin);
      if (problem) throw new Error(problem);
      install(plugin, loaded, logger.child({ plugin: plugin.name ?? label }), clock);
    } catch (cause) {
      const message = `cannot load plugin ${label}: ${messageOf(cause)}`.replace(/\s*\n\s*/g, ' ');
      throw new StartupError('INVALID_PLUGIN', message, { cause });
    }
  }
  return loaded;
}

function labelOf(source: unknown, index: number): string {
  const name = isObject(source) ? source.name : source;
  return typeof name === 'string' && name !== '' ? name : `plugins[${index}]`;
}

async function importPlugin(path: string): Promise<Plugin> {
  // Node's own error for a missing module would name this file and not the plugin.
  await access(path);
  const module: { default?: Plugin } = await import(pathToFileURL(path).href);
  if (module.default === undefined) throw new Error('it has no default export');
  return module.default;
}

function install(plugin: Plugin, loaded: LoadedPlugins, logger: Logger, clock: Clock): void {
  const { exchangeTypes = {}, authenticator, authoriser } = plugin;
  const logFor = (part: string) => faultLog(logger, clock, `${part} failed`);
  for (const [name, type] of Object.entries(exchangeTypes)) {
    if (loaded.exchangeTypes.has(name)) throw new Error(`the exchange type '${name}' exists already`);
    loaded.exchangeTypes.add(name, guardExchangeType(type, logFor(`exchange type '${name}'`)));
  }
  if (authenticator) loaded.authenticators.push(guardAuthenticator(authenticator, logFor('authenticator')));
  if (authoriser) loaded.authorisers.push(guardAuthoriser(authoriser, logFor('authoriser')));
}
