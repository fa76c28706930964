import { open } from 'node:fs/promises';
import { messageOf } from '../../../base/errors.js';
import { refuseSeveralVhosts } from '../../../definitions/several-vhosts.js';
import { readSources, type Source } from '../../../definitions/sources.js';
import { type DryRun, summaryOf } from '../../../display/dry-run.js';
import { bytes } from '../../../display/format.js';
import { printableJson } from '../../../display/printable.js';
import { collection, type Resource } from '../client/resources.js';
import { command, type Group } from '../command.js';
import { flag } from '../options.js';
import { withProgress } from '../terminal/progress.js';
import { type Fields, table } from '../terminal/table.js';

const CHANGE_COLUMNS = { kind: 'kind', vhost: 'vhost', name: 'name', detail: 'detail' };
const NOT_APPLIED_COLUMNS = { entry: 'entry', name: 'name', reason: 'reason' };

export const definitions: Group = {
  noun: 'definitions',
  describe: 'Export and import users, vhosts, queues and the rest',
  commands: [
    command({
      usage: 'export [file]',
      describe: 'Write the definitions of the broker, or of --vhost',
      examples: [
        ['definitions export broker.json', 'Everything, in a file that only you can read'],
        ['definitions export --vhost shop', 'One vhost, on standard output'],
      ],
      async run({ file = '-', ...args }, { api, output }) {
        const json = `${printableJson(await api.get(collection('definitions', args)))}\n`;
        if (file === '-') return output.write(json);
        await writePrivately(file, json).catch((error) => {
          throw new Error(`cannot write ${file}: ${messageOf(error)}`);
        });
        await output.done(`Exported the definitions to ${file}.`);
      },
    }),
    command({
      usage: 'import <file>',
      describe: 'Apply an export of Leveret or RabbitMQ, or a folder of them; - is standard input',
      options: { 'dry-run': flag('Change nothing, and tell what would be created, changed and not applied') },
      examples: [
        ['definitions import rabbit.json --dry-run', 'See what it would do'],
        ['definitions import rabbit.json', 'Move a whole broker'],
        ['definitions import definitions.d', 'The files of a folder, in the order of their names'],
        ['definitions import shop.json --vhost staging', 'Put the export of one vhost into another'],
      ],
      async run(args, { api, input, output }) {
        const sources = args.file === '-' ? [{ bytes: await input.read('-') }] : await sourcesAt(args.file);
        if (args.vhost !== undefined)
          refuseSeveralVhosts(
            sources.map(({ bytes }) => new TextDecoder().decode(bytes)),
            'Import it without --vhost.',
          );
        const { body, headers } = await requestFor(sources);
        const send = <Answer>(target: Resource, doing: string) =>
          withProgress(
            api.post<Answer>(target, body, { headers, isSlow: true }),
            () => `${doing} ${bytes(body.length)}`,
          );

        const target = collection('definitions', args);
        if (args['dry-run']) {
          const preview = await send<DryRun>({ ...target, path: `dry-run/${target.path}` }, 'Checking');
          return output.show(preview, () => describeDryRun(preview));
        }
        const { not_applied: left = [] } =
          (await send<Partial<DryRun> | undefined>(target, 'Importing')) ?? {};
        await output.show({ not_applied: left }, () =>
          left.length === 0
            ? ['Imported the definitions.']
            : ['Imported the definitions, except these:', ...table(left, NOT_APPLIED_COLUMNS)],
        );
      },
    }),
  ],
};

async function sourcesAt(path: string): Promise<Source[]> {
  const sources = await readSources(path).catch((error) => {
    throw new Error(`cannot read ${path}: ${messageOf(error)}`);
  });
  if (sources.length === 0) throw new Error(`the folder ${path} has no files`);
  return sources;
}

/** A folder goes as one form, so that the broker checks all of it before it changes anything. */
async function requestFor(sources: Source[]): Promise<{ body: Buffer; headers?: Record<string, string> }> {
  const form = new FormData();
  for (const { name, bytes } of sources) {
    if (name === undefined) return { body: Buffer.from(bytes) };
    // Not `file`, of which a broker that takes only one would import the first in silence.
    form.append('files', new Blob([Buffer.from(bytes)]), name);
  }
  const encoded = new Response(form);
  return { body: Buffer.from(await encoded.arrayBuffer()), headers: Object.fromEntries(encoded.headers) };
}

function describeDryRun(dryRun: DryRun): string[] {
  const section = (title: string, rows: object[], columns: Fields) =>
    rows.length === 0 ? [] : [title, ...table(rows, columns), ''];
  return [
    ...section('Would be created:', dryRun.created, CHANGE_COLUMNS),
    ...section('Would be changed:', dryRun.changed, CHANGE_COLUMNS),
    ...section('Would not be applied:', dryRun.not_applied, NOT_APPLIED_COLUMNS),
    summaryOf(dryRun),
  ];
}

/** An export holds password hashes, and the passwords of shovels. */
async function writePrivately(path: string, content: string) {
  const file = await open(path, 'w', 0o600);
  try {
    // That mode applies only to a new file.
    if ((await file.stat()).isFile()) await file.chmod(0o600);
    await file.writeFile(content);
  } finally {
    await file.close();
  }
}
