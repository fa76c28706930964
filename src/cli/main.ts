#!/usr/bin/env node
import yargs from 'yargs';
import { hideBin } from 'yargs/helpers';
import { messageOf } from '../base/errors.js';
import { PRODUCT_VERSION } from '../base/product.js';
import { perfCommand } from './perf/command.js';
import { serveCommand } from './serve/command.js';

try {
  await yargs(hideBin(process.argv))
    .scriptName('leveret')
    .version(PRODUCT_VERSION)
    .parserConfiguration({ 'camel-case-expansion': false, 'duplicate-arguments-array': false })
    .command(serveCommand)
    .command(perfCommand)
    .demandCommand(1, 'name a command, such as "leveret serve"; "leveret --help" lists them')
    .strict()
    .fail(false)
    .parseAsync();
} catch (error) {
  // A message can quote a path or a peer, and has to stay one line of plain text.
  process.stderr.write(`leveret: ${messageOf(error).replace(/\s*\p{Cc}+\s*/gu, ' ')}\n`);
  process.exitCode = 1;
}
