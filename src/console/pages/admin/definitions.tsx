import { messageOf } from '../../../base/errors.js';
import { refuseSeveralVhosts } from '../../../definitions/several-vhosts.js';
import { type DryRun, summaryOf } from '../../../display/dry-run.js';
import { counted, quoted } from '../../../display/format.js';
import { path, request } from '../../api/client.js';
import { type Action, Actions } from '../../forms/action.js';
import type { Answers, Fields } from '../../forms/fields.js';
import { Card, Page } from '../../parts/layout.js';
import { Text } from '../../parts/text.js';
import { notify } from '../../shell/notices.js';
import { useScope } from '../../state/place.js';

const MOST_LISTED = 200;
const FILE_FIELD: Fields = [{ name: 'file', label: 'Definitions file', kind: 'file', isRequired: true }];

export function DefinitionsPage() {
  const scope = useScope();
  const subject = scope ? `the vhost ${quoted(scope)}` : 'the whole broker';
  const download = (
    <button
      type="button"
      onClick={() => exportFile(scope).catch((error) => notify({ tone: 'bad', text: messageOf(error) }))}
    >
      Download
    </button>
  );
  return (
    <Page title="Definitions" about={<Text of={`Of ${subject}. The vhost switcher changes that.`} />}>
      <div class="pair">
        <Card title="Export" actions={download}>
          <p>
            A JSON file in RabbitMQ's format, with the exchanges, queues, bindings, policies, and shovels with
            their passwords
            {scope ? '' : ', and with vhosts, users, password hashes and permissions'}. Keep it safe. It has
            no messages: for those, run <code>leveret backup</code>.
          </p>
        </Card>
        <Card title="Import" actions={<Actions of={[tryFile(scope, subject), importFile(scope, subject)]} />}>
          <p>
            A file from Leveret, or from RabbitMQ 3 or 4. All of it is checked first, so a bad file changes
            nothing.
          </p>
        </Card>
      </div>
    </Page>
  );
}

async function exportFile(scope: string | undefined): Promise<void> {
  const text = JSON.stringify(await request('GET', path`definitions/${scope}`), undefined, 2);
  const href = URL.createObjectURL(new Blob([text], { type: 'application/json' }));
  const download = `definitions-${new Date().toISOString().slice(0, 10)}.json`;
  Object.assign(document.createElement('a'), { href, download }).click();
  URL.revokeObjectURL(href);
}

function importFile(scope: string | undefined, subject: string): Action {
  return {
    label: 'Import a file',
    title: `Import into ${subject}?`,
    verb: 'Import',
    loses: `${scope ? 'Policies' : 'Users with their passwords, permissions and policies'} of the same names will be replaced. Queues and exchanges stay, but a policy with a TTL, an expiry or a length limit can drop messages that are there now.`,
    fields: FILE_FIELD,
    async run(answers) {
      const file = await chosenFile(answers, scope);
      const { not_applied: left = [] } =
        (await request<Partial<DryRun> | ''>('POST', path`definitions/${scope}`, file)) || {};
      if (left.length === 0) return 'Imported.';
      const details = shortened(left.map(describeNotApplied));
      return { tone: 'warn', text: `Imported, but for ${counted(left.length, 'item')}:`, details };
    },
  };
}

function tryFile(scope: string | undefined, subject: string): Action {
  return {
    label: 'Dry run',
    title: `Try a file on ${subject}`,
    explain: 'This changes nothing. It tells what an import would create, change and not apply.',
    fields: FILE_FIELD,
    async run(answers) {
      const file = await chosenFile(answers, scope);
      const dryRun = await request<DryRun>('POST', path`dry-run/definitions/${scope}`, file);
      const details = shortened([
        ...dryRun.not_applied.map((each) => `Not applied: ${describeNotApplied(each)}`),
        ...dryRun.changed.map((each) => `To change: ${describeChange(each)}`),
        ...dryRun.created.map((each) => `To create: ${describeChange(each)}`),
      ]);
      // A success notice would disappear before these details are read.
      return details.length === 0 ? summaryOf(dryRun) : { tone: 'warn', text: summaryOf(dryRun), details };
    },
  };
}

async function chosenFile(answers: Answers, scope: string | undefined): Promise<File> {
  const file = answers.file('file');
  if (scope) refuseSeveralVhosts([await file.text()], 'Choose "All vhosts" in the switcher to import it.');
  return file;
}

function describeNotApplied({ entry, name, reason }: DryRun['not_applied'][number]): string {
  return `${entry}${name && ` ${quoted(name)}`}: ${reason}`;
}

function describeChange({ kind, vhost, name, detail }: DryRun['created'][number]): string {
  const subject = `${kind.replace('_', ' ')} ${quoted(name)}`;
  return `${subject}${vhost === undefined ? '' : ` in ${quoted(vhost)}`}${detail ? ` (${detail})` : ''}`;
}

function shortened(lines: string[]): string[] {
  const more = lines.length - MOST_LISTED;
  return more > 0
    ? [...lines.slice(0, MOST_LISTED), `And ${more} more. The command line lists them all.`]
    : lines;
}
