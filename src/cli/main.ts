#!/usr/bin/env node
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { messageOf } from '../base/errors.js';
import { PRODUCT_VERSION } from '../base/product.js';
import { demoCommand } from './demo/command.js';
import { perfCommand } from './perf/command.js';
import { serveCommand } from './serve/command.js';

const PARSING = { 'camel-case-expansion': false, 'duplicate-arguments-array': false };

try {
  let words = hideBin(process.argv);
  const parser = yargs()
    .scriptName('leveret')
    .version(PRODUCT_VERSION)
    .parserConfiguration(PARSING)
    .command(serveCommand)
    .command(perfCommand)
    .command(demoCommand)
    .demandCommand(1, 'name a command, such as "leveret serve"; "leveret --help" lists them')
    .strict()
    .fail(false);
  // These commands do not load the admin commands, so that they start faster.
  if (!['serve', 'perf', 'demo'].includes(words[0] ?? '')) {
    const { addAdminCommands } = await import('./admin/register.js');
    const { checkCommand, resetAdminCommand, restoreCommand } = await import('./maintenance/commands.js');
    parser.command([checkCommand, restoreCommand, resetAdminCommand]);
    if (!['check', 'restore', 'reset-admin'].includes(words[0] ?? ''))
      words = addAdminCommands(parser, words);
  }
  await parser.parseAsync(words);
} catch (error) {
  const { printable } = await import('../display/printable.js');
  // A message can quote a path or a peer, and has to stay one line of plain text.
  process.stderr.write(`leveret: ${printable(messageOf(error).replace(/\s*\n\s*/g, ' '))}\n`);
  process.exitCode = 1;
}
