import { localUri } from '../../../definitions/shovel-uri.js';
import { quoted } from '../../../display/format.js';
import { endOf, redriveOutcome, stateOf, withPassword } from '../../../display/shovels.js';
import type { RedriveResult } from '../../../shovels/status.js';
import { createNew, path, request } from '../../api/client.js';
import type { ShovelView } from '../../api/shapes.js';
import { type Action, ActionButton, Actions } from '../../forms/action.js';
import { type Answers, type Fields, tableField, vhostField } from '../../forms/fields.js';
import { Card, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { numeric } from '../../parts/table.js';
import { Badge, Text } from '../../parts/text.js';
import { useVhostColumn } from '../../parts/vhost-column.js';
import { useScope } from '../../state/place.js';
import { useOwnVhosts, useRole } from '../../state/viewer.js';

const TONES = { running: 'good', starting: 'quiet', blocked: 'warn', terminated: 'bad' } as const;
const SIDES = { src: 'Source', dest: 'Destination' } as const;

type Side = keyof typeof SIDES;

export function ShovelsPage() {
  const scope = useScope();
  const [mayChange, isAdministrator] = [useRole('policymaker'), useRole('administrator')];
  const vhosts = useOwnVhosts(!isAdministrator);
  return (
    <Page
      title="Shovels"
      about="A message leaves the source only when the destination has confirmed it, unless its ack-mode says otherwise."
      actions={
        mayChange && vhosts.length > 0 && <ActionButton action={add(vhosts, scope, isAdministrator)} isMain />
      }
    >
      <Card>
        <List<ShovelView>
          source={path`shovels/${scope}`}
          noun="shovels"
          keyOf={({ vhost, name }) => [vhost, name]}
          columns={[
            { title: 'Name', sort: 'name', cell: ({ name }) => name },
            useVhostColumn(),
            { title: 'State', sort: 'state', cell: (shovel) => <State of={shovel} /> },
            { title: 'From', cell: (shovel) => endOf(shovel, 'src') },
            { title: 'To', cell: (shovel) => endOf(shovel, 'dest') },
            numeric('Forwarded', ({ forwarded }) => forwarded, 'forwarded'),
            numeric('Pending', ({ pending }) => pending, 'pending', true),
            numeric('Parked', ({ parked }) => parked, 'parked'),
            mayChange && {
              title: 'Actions',
              kind: 'actions',
              cell: (shovel) =>
                vhosts.includes(shovel.vhost) && (
                  <Actions
                    of={[...(shovel.parked > 0 ? [redrive(shovel)] : []), restart(shovel), remove(shovel)]}
                  />
                ),
            },
          ]}
          empty="There is no shovel. One moves messages from a queue or an exchange to another, here or on another broker."
        />
      </Card>
    </Page>
  );
}

function State({ of }: { of: ShovelView }) {
  const state = stateOf(of);
  return (
    <>
      <Badge tone={TONES[state]}>{state}</Badge> {of.parked > 0 && <Badge tone="warn">parked</Badge>}{' '}
      {of.reason && <Text of={of.reason} />}
    </>
  );
}

function add(vhosts: string[], scope: string | undefined, mayBeRemote: boolean): Action {
  return {
    label: 'Add a shovel',
    title: 'Add a shovel',
    verb: 'Add',
    explain:
      'It starts at once. An end on this broker has your permissions, and a missing queue is declared.',
    fields: [
      { name: 'name', label: 'Name', isRequired: true, isShort: true },
      vhostField(vhosts, scope),
      ...endFields('src', mayBeRemote),
      ...endFields('dest', mayBeRemote),
      { name: 'once', label: 'Move what is there now, then delete the shovel', kind: 'check' },
      tableField('more', 'More settings', 'src-exchange-key=orders.#\ndest-add-forward-headers=true'),
    ],
    async run(answers) {
      const value = {
        ...endFrom('src', answers),
        ...endFrom('dest', answers),
        ...(answers.flag('once') && { 'src-delete-after': 'queue-length' }),
        ...answers.table('more'),
      };
      await createNew(path`parameters/shovel/${answers.text('vhost')}/${answers.text('name')}`, { value });
      return 'Added.';
    },
  };
}

function endFields(side: Side, mayBeRemote: boolean): Fields {
  const label = SIDES[side];
  return [
    { name: `${side}-kind`, label: `${label} kind`, options: ['queue', 'exchange'], isShort: true },
    { name: `${side}-name`, label: `${label} name`, isRequired: true, isShort: true },
    {
      name: `${side}-uri`,
      label: `${label} URI`,
      example: mayBeRemote ? 'amqp://user@host/vhost' : 'amqp:///vhost',
      hint: "Empty for the shovel's own vhost.",
      isShort: mayBeRemote,
    },
    mayBeRemote && { name: `${side}-password`, label: `${label} password`, kind: 'password', isShort: true },
  ];
}

function endFrom(side: Side, answers: Answers): Record<string, string> {
  const uri = answers.text(`${side}-uri`).trim() || localUri(answers.text('vhost'));
  const password = answers.text(`${side}-password`);
  return {
    [`${side}-uri`]: password ? withPassword(uri, password) : uri,
    [`${side}-${answers.text(`${side}-kind`)}`]: answers.text(`${side}-name`),
  };
}

function redrive({ vhost, name, parking_queue }: ShovelView): Action {
  return {
    label: 'Redrive',
    title: `Send on what the shovel ${quoted(name)} has parked?`,
    verb: 'Send',
    explain: `Each message in ${quoted(parking_queue)} is tried once, and parked again if it is refused. An exchange routes it to all its queues, also to those that took it before.`,
    fields: [{ name: 'queue', label: 'Only to this queue', hint: "Empty for the shovel's destination." }],
    async run(answers) {
      const body = { queue: answers.text('queue') || undefined };
      return redriveOutcome(
        await request<RedriveResult>('POST', path`shovels/vhost/${vhost}/${name}/redrive`, body),
      );
    },
  };
}

function restart({ vhost, name }: ShovelView): Action {
  return {
    label: 'Restart',
    title: `Restart the shovel ${quoted(name)}?`,
    explain:
      'It connects again at once, and goes on where it was. Its counts of forwarded messages and failures start from zero.',
    run: () =>
      request('DELETE', path`shovels/vhost/${vhost}/${name}/restart`).then(
        () => `Restarted ${quoted(name)}.`,
      ),
  };
}

function remove({ vhost, name, src_exchange }: ShovelView): Action {
  return {
    label: 'Delete',
    title: `Delete the shovel ${quoted(name)}?`,
    loses:
      src_exchange === undefined
        ? 'Its definition will be lost. What it has not moved stays in the source queue.'
        : 'Its definition will be lost, and so will what it has collected from the exchange and not yet moved.',
    run: () =>
      request('DELETE', path`parameters/shovel/${vhost}/${name}`).then(() => `Deleted ${quoted(name)}.`),
  };
}
