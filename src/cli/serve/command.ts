import type { CommandModule } from 'yargs';
import { SETTING_NAMES, SETTINGS } from '../../config/settings.js';
import { flagOf, gatherSettings } from './setting-sources.js';

export const serveCommand: CommandModule = {
  command: 'serve',
  describe: 'Run the broker',
  builder(yargs) {
    for (const name of SETTING_NAMES) {
      const { description, fallback } = SETTINGS[name];
      yargs.option(flagOf(name), {
        type: 'string',
        requiresArg: true,
        description,
        defaultDescription: fallback || undefined,
      });
    }
    return yargs
      .option('config', {
        type: 'string',
        requiresArg: true,
        description: 'YAML or JSON file with these settings',
      })
      .example('$0 serve', 'Listen on localhost:5672, with the login guest/guest')
      .example('$0 serve --memory-budget 64MiB', 'Move waiting messages to disk sooner')
      .epilogue('Each option can also come from a variable, such as LEVERET_DATA_DIR.');
  },
  async handler(flags) {
    const settings = await gatherSettings(flags, process.env);
    const { serve } = await import('./serve.js');
    await serve(settings);
  },
};
