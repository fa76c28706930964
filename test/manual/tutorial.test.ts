// Runs the programs of docs/tutorial.md, and compares what they print with what the page shows.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { testBroker } from '../support/broker.js';
import { examplesOf } from '../support/examples.js';

const POLLING = { timeout: 30_000, interval: 10 };

const { text, names, project } = await examplesOf('docs/tutorial.md');

/** Each `console` block is a terminal: a command, its output, and `^C` if it runs until it is stopped. */
function terminalsIn(section) {
  const blocks = section.matchAll(/```console\n\$ node (.*?)\n(.*?)(\^C\n)?```/gs);
  return Array.from(blocks, ([, command, output, interrupt]) => ({
    args: command.replaceAll("'", '').split(' '),
    output,
    keepsRunning: interrupt !== undefined,
  }));
}

function start(args, cwd, broker) {
  const child = spawn(process.execPath, args, { cwd, env: { AMQP_URL: broker.url } });
  const program = { output: '', ended: once(child, 'close') };
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (program.output += data));
  onTestFinished(async () => {
    child.kill();
    await program.ended;
  });
  return program;
}

const lessons = text
  .split(/^## /m)
  .map((section) => ({ title: section.split('\n')[0], terminals: terminalsIn(section) }))
  .filter(({ terminals }) => terminals.length > 0);

test('every example is run or imported, and every terminal is checked', () => {
  const terminals = terminalsIn(text);
  const run = terminals.map(({ args }) => args[0]);
  expect(names.filter((name) => !run.includes(name))).toEqual(['broker.mjs', 'mail-queue.mjs']);
  expect(terminals).toHaveLength(text.match(/```console/g).length);
});

test.each(lessons)('$title', async ({ terminals }) => {
  const [folder, broker] = await Promise.all([project(), testBroker()]);
  const programs = [];
  for (const { args, output, keepsRunning } of terminals) {
    const program = start(args, folder, broker);
    programs.push(program);
    // A program that keeps running prints its first line once the next one may start.
    if (keepsRunning) await expect.poll(() => program.output, POLLING).toContain(output.split('\n')[0]);
    else expect(await program.ended, program.output).toEqual([0, null]);
  }
  await expect
    .poll(() => programs.map(({ output }) => output), POLLING)
    .toEqual(terminals.map(({ output }) => output));
});
