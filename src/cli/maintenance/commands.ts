// The commands that work on a broker's data folder, and not through its API.
import type { Argv, CommandModule } from 'yargs';
import { messageOf } from '../../base/errors.js';
import type { FolderReport } from '../../maintenance/check.js';
import { Input } from '../admin/terminal/input.js';
import { Output } from '../admin/terminal/output.js';
import { gatherSettings } from '../serve/setting-sources.js';

const MOST_PROBLEMS_SHOWN = 50;

function withFolder(yargs: Argv): Argv {
  return yargs
    .option('data-dir', {
      type: 'string',
      requiresArg: true,
      description: 'The data folder',
      defaultDescription: 'as for serve',
    })
    .option('config', { type: 'string', requiresArg: true, description: "The broker's config file" });
}

export const checkCommand: CommandModule = {
  command: 'check',
  describe: "Verify a stopped broker's data folder",
  builder: (yargs) =>
    withFolder(yargs)
      .option('repair', { type: 'boolean', description: 'Rebuild what is damaged from all that is readable' })
      .option('json', { type: 'boolean', description: 'Print JSON' })
      .example('$0 check --data-dir data', 'Exit code 1 if anything is damaged')
      .example('$0 check --data-dir data --repair', 'The damaged files are kept beside the new ones'),
  async handler(flags) {
    const { dataDir } = await gatherSettings(flags, process.env);
    const { checkFolder } = await import('../../maintenance/check.js');
    const report = await checkFolder(dataDir, flags.repair === true);
    await new Output(flags.json === true).show(report, () => describe(report));
    if ([report.catalog, ...report.vhosts].some(({ problems, keptAt }) => problems.length > 0 && !keptAt)) {
      throw new Error('the data is damaged; --repair saves what is readable');
    }
  },
};

export const restoreCommand: CommandModule = {
  command: 'restore <file>',
  describe: 'Make a data folder from a backup',
  builder: (yargs) =>
    withFolder(yargs)
      .positional('file', { type: 'string' })
      .example('$0 restore nightly.backup --data-dir data', 'The folder must be new or empty'),
  async handler(flags) {
    const { dataDir } = await gatherSettings(flags, process.env);
    const { restoreBackup } = await import('../../maintenance/restore.js');
    await restoreBackup(String(flags.file), dataDir).catch((error) => {
      throw new Error(`cannot restore ${flags.file}: ${messageOf(error)}`);
    });
    await new Output(false).done(`Restored ${flags.file} into ${dataDir}.`);
  },
};

export const resetAdminCommand: CommandModule = {
  command: 'reset-admin <name>',
  describe: "Make a user an administrator with a new password, at the broker's next start",
  builder: (yargs) =>
    withFolder(yargs)
      .positional('name', { type: 'string' })
      .example('$0 reset-admin ada --data-dir data', 'Ask for the password')
      .example('$0 reset-admin ada --data-dir data < password.txt', 'Read it from a file'),
  async handler(flags) {
    const { dataDir } = await gatherSettings(flags, process.env);
    const { requestReset } = await import('../../broker/access/administrator-reset.js');
    const name = String(flags.name);
    await requestReset(dataDir, name, () => new Input(false).newPassword(name));
    await new Output(false).done(
      `Start or restart the broker of ${dataDir}. Then ${name} can log in as an administrator.`,
    );
  },
};

function describe({ catalog, vhosts, elsewhere = [] }: FolderReport): string[] {
  const parts = [
    { title: `catalog (users: ${catalog.users})`, ...catalog },
    ...vhosts.map((vhost) => ({
      title: `vhost '${vhost.name}' (queues: ${vhost.queues}, readable messages: ${vhost.messages})`,
      ...vhost,
    })),
  ];
  const lines = parts.flatMap(({ title, problems, keptAt }) => [
    `${title}: ${problems.length === 0 ? 'sound' : keptAt ? 'repaired' : 'damaged'}`,
    // The last ones say what it means for each queue.
    ...(problems.length > MOST_PROBLEMS_SHOWN
      ? [`  ${problems.length - MOST_PROBLEMS_SHOWN} more problems are in --json`]
      : []),
    ...problems.slice(-MOST_PROBLEMS_SHOWN).map((problem) => `  ${problem}`),
    ...(keptAt ? [`  the damaged files are kept in ${keptAt}`] : []),
  ]);
  return [...lines, ...elsewhere.map((name) => `vhost '${name}': this node has no copy`)];
}
