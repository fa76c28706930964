import { readFile } from 'node:fs/promises';
import { messageOf, StartupError } from '../base/errors.js';
import type { Broker } from '../broker/broker.js';
import { DefinitionsFile } from './definitions-file.js';
import { importDefinitions } from './import.js';

/** The `definitions` setting. The file is read before the data folder is touched. */
export class StartUpImport {
  private constructor(
    private readonly path: string,
    private readonly file: DefinitionsFile,
  ) {}

  static async read(path: string): Promise<StartUpImport> {
    try {
      return new StartUpImport(path, new DefinitionsFile(await readFile(path)));
    } catch (error) {
      throw refusal(path, error);
    }
  }

  get bringsUsers(): boolean {
    return this.file.entries('users').length > 0;
  }

  async applyTo(broker: Broker, defaultVhost: string): Promise<void> {
    const notApplied = await importDefinitions(broker, this.file, { defaultVhost }).catch((error) => {
      throw refusal(this.path, error);
    });
    for (const { entry, name, reason } of notApplied) {
      broker.context.logger.warn({ entry, of: name, reason }, 'a definition was not applied');
    }
  }
}

function refusal(path: string, cause: unknown): StartupError {
  return new StartupError('INVALID_DEFINITIONS', `cannot import ${path}: ${messageOf(cause)}`, { cause });
}
