import { execFile } from 'node:child_process';
import { cp, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support/broker.js';

async function run(cwd, command, ...args) {
  return (await promisify(execFile)(command, args, { cwd })).stdout.trim();
}

/** A repository of its own with what a build needs, since packing rebuilds dist/ under the other suites. */
async function copyOfCheckout() {
  const folder = await temporaryFolder();
  for (const name of ['package.json', 'package-lock.json', 'tsconfig.json', '.gitignore', 'src', 'scripts']) {
    await cp(resolve(name), join(folder, name), { recursive: true });
  }
  await run(folder, 'git', 'init');
  await run(folder, 'git', 'add', '.');
  await run(
    folder,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.com',
    'commit',
    '-m',
    'Copy',
  );
  return folder;
}

async function fromPack(checkout) {
  await run(checkout, 'npm', 'ci');
  return join(checkout, (await run(checkout, 'npm', 'pack', '--silent')).split('\n').at(-1));
}

const PROGRAM = `
  import { startBroker } from 'leveret';
  const broker = await startBroker({ ephemeral: true, amqpPort: 0, httpPort: 0, nodeName: undefined });
  const response = await fetch(broker.httpUrl + '/api/overview', { headers: { authorization: 'Basic ' + btoa('guest:guest') } });
  console.log(((await response.json()) as { product_name: string }).product_name);
  console.log((await fetch(broker.httpUrl + '/console/main.js')).status);
  await broker.close();
  // @ts-expect-error One of dataDir and ephemeral is required.
  export const refused = () => startBroker({ amqpPort: 0 });`;

test.each([
  ['npm pack', fromPack],
  ['a git URL', (checkout) => `git+${pathToFileURL(checkout)}`],
])(
  'the package from %s works as a command and as a typed library',
  { timeout: 300_000 },
  async (_source, specOf) => {
    const project = await temporaryFolder();
    await writeFile(join(project, 'package.json'), '{ "type": "module" }');
    await writeFile(join(project, 'program.ts'), PROGRAM);
    await run(project, 'npm', 'install', '--prefer-offline', await specOf(await copyOfCheckout()));

    expect(await run(project, join(project, 'node_modules/.bin/leveret'), 'serve', '--help')).toContain(
      '--memory-budget',
    );
    const nodeTypes = ['--typeRoots', resolve('node_modules/@types'), '--types', 'node'];
    await run(
      project,
      resolve('node_modules/.bin/tsc'),
      '--strict',
      '--exactOptionalPropertyTypes',
      '--module',
      'nodenext',
      '--skipLibCheck',
      ...nodeTypes,
      'program.ts',
    );
    expect(await run(project, process.execPath, 'program.js')).toBe('Leveret\n200');
  },
);
