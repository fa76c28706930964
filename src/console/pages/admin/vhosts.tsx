import { isStopped } from '../../../display/cluster.js';
import { bytes, counted, quoted } from '../../../display/format.js';
import { printable } from '../../../display/printable.js';
import { createNew, path, request } from '../../api/client.js';
import type { Vhost } from '../../api/shapes.js';
import { type Action, ActionButton, Actions } from '../../forms/action.js';
import type { Answers, Fields } from '../../forms/fields.js';
import { Card, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { numeric } from '../../parts/table.js';
import { Badge, Text } from '../../parts/text.js';
import { changeQuery, linkTo, useScope } from '../../state/place.js';
import { NO_VHOST, useRole } from '../../state/viewer.js';
import { describeLimits, editLimits } from './limits.js';

export function VhostsPage() {
  const isAdministrator = useRole('administrator');
  const scope = useScope();
  const name = (vhost: Vhost) => (
    <>
      <a href={linkTo([], { vhost: vhost.name })}>
        <Text of={vhost.name} />
      </a>{' '}
      <span class="badges">
        {isStopped(vhost) && <Badge tone="bad">stopped</Badge>}
        {vhost.tracing && <Badge>traced</Badge>}
        {vhost.protected_from_deletion && <Badge>protected</Badge>}
        {!vhost.permitted && <Badge>you have no permissions</Badge>}
      </span>
      <div class="aside">
        <Text of={vhost.description} />
      </div>
    </>
  );
  const actions = (vhost: Vhost) => (
    <Actions
      of={[
        edit(vhost),
        editLimits('vhost', vhost.name, vhost.limits),
        switchProtection(vhost),
        !vhost.protected_from_deletion && remove(vhost, scope),
      ]}
    />
  );
  return (
    <Page
      title="Vhosts"
      about="Each has its own exchanges, queues, policies and database."
      actions={isAdministrator && <ActionButton action={ADD} isMain />}
    >
      <Card>
        <List<Vhost>
          source="vhosts"
          noun="vhosts"
          keyOf={({ name }) => name}
          columns={[
            { title: 'Name', sort: 'name', cell: name },
            { title: 'Limits', cell: ({ limits }) => describeLimits(limits), isMinor: true },
            numeric('Messages', (vhost) => !isStopped(vhost) && vhost.messages, 'messages'),
            numeric(
              'Stored',
              (vhost) => !isStopped(vhost) && bytes(vhost.stored_bytes),
              'stored_bytes',
              true,
            ),
            isAdministrator && { title: 'Actions', kind: 'actions', cell: actions },
          ]}
          empty={isAdministrator ? 'There is no vhost. Add one.' : NO_VHOST}
        />
      </Card>
    </Page>
  );
}

function fieldsOf(vhost?: Vhost): Fields {
  return [
    { name: 'description', label: 'Description', initial: vhost?.description },
    {
      name: 'type',
      label: 'Default queue type',
      options: ['classic', 'quorum', 'stream'],
      initial: vhost?.default_queue_type,
      isShort: true,
    },
  ];
}

function bodyOf(answers: Answers): object {
  return { description: answers.text('description'), default_queue_type: answers.text('type') };
}

const ADD: Action = {
  label: 'Add a vhost',
  title: 'Add a vhost',
  verb: 'Add',
  explain: 'You get all permissions in it. Give others theirs under Users.',
  fields: [{ name: 'name', label: 'Name', isRequired: true }, ...fieldsOf()],
  run: (answers) =>
    createNew(path`vhosts/${answers.text('name')}`, bodyOf(answers)).then(
      () => `Added ${quoted(answers.text('name'))}.`,
    ),
};

function edit(vhost: Vhost): Action {
  return {
    label: 'Edit',
    title: `Edit ${quoted(vhost.name)}`,
    verb: 'Save',
    fields: fieldsOf(vhost),
    run: (answers) => request('PUT', path`vhosts/${vhost.name}`, bodyOf(answers)).then(() => 'Saved.'),
  };
}

export function switchTracing(vhost: string, tracing: boolean): Action {
  const label = `Turn tracing ${tracing ? 'on' : 'off'}`;
  return {
    label,
    title: `${label} in ${quoted(vhost)}?`,
    explain: tracing
      ? 'The broker keeps the story of the latest 10,000 message ids. A busy vhost is slower until you turn it off.'
      : undefined,
    loses: tracing
      ? undefined
      : 'All the stories that it has recorded will be lost. Messages are not touched.',
    run: () =>
      request('PUT', path`vhosts/${vhost}`, { tracing }).then(() => `Tracing is ${tracing ? 'on' : 'off'}.`),
  };
}

function switchProtection({ name, protected_from_deletion: isProtected }: Vhost): Action {
  const protection = path`vhosts/${name}/deletion/protection`;
  return isProtected
    ? {
        label: 'Unprotect',
        title: `Lift the protection of ${quoted(name)}?`,
        explain: 'Any administrator can then delete it.',
        run: () => request('DELETE', protection).then(() => 'It can be deleted again.'),
      }
    : {
        label: 'Protect',
        title: `Protect ${quoted(name)} from deletion?`,
        explain: 'It cannot be deleted until an administrator lifts this. Its queues still can.',
        run: () => request('POST', protection).then(() => 'It is protected from deletion.'),
      };
}

function remove(vhost: Vhost, scope: string | undefined): Action {
  const { name } = vhost;
  const messages = isStopped(vhost)
    ? 'messages, which cannot be counted while it is stopped,'
    : `${counted(vhost.messages, 'message')} (${bytes(vhost.stored_bytes)})`;
  return {
    label: 'Delete',
    title: `Delete the vhost ${quoted(name)}?`,
    loses: `Its ${messages} and all its queues, exchanges, policies and permissions will be lost for good. Its connections will be closed.`,
    fields: [{ name: 'name', label: 'Type its name to go on', isRequired: true }],
    async run(answers) {
      if (![name, printable(name)].includes(answers.text('name')))
        throw new Error('That is not its name. Nothing was deleted.');
      await request('DELETE', path`vhosts/${name}`);
      if (scope === name) changeQuery({ vhost: undefined });
      return `Deleted ${quoted(name)}.`;
    },
  };
}
