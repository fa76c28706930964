import { quoted } from '../../../display/format.js';
import { createNew, path } from '../../api/client.js';
import type { Permission, User } from '../../api/shapes.js';
import { useOnce } from '../../api/use-live.js';
import { type Action, ActionButton } from '../../forms/action.js';
import type { Answers, Fields } from '../../forms/fields.js';
import { Card, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { Badge, NameLink } from '../../parts/text.js';
import { go } from '../../state/place.js';
import { describeLimits } from './limits.js';

const TAGS = {
  management: 'the console and the API, for its own vhosts',
  policymaker: 'also sets policies there',
  monitoring: 'also sees all vhosts, connections and metrics',
  administrator: 'all of those, and users, vhosts and limits',
};

export function UsersPage() {
  const permissions = useOnce<Permission[]>('permissions', { columns: 'user,vhost' }).data;
  const vhostsOf = ({ name }: User) =>
    permissions &&
    (permissions.flatMap(({ user, vhost }) => (user === name ? vhost : [])).join(', ') || (
      <Badge tone="warn">none</Badge>
    ));
  return (
    <Page title="Users" actions={<ActionButton action={ADD} isMain />}>
      <Card>
        <List<User>
          source="users"
          query={{ columns: 'name,tags,limits' }}
          noun="users"
          keyOf={({ name }) => name}
          columns={[
            { title: 'Name', sort: 'name', cell: ({ name }) => <NameLink to="users" name={name} /> },
            { title: 'Tags', cell: ({ tags }) => tags.join(', ') || 'none' },
            { title: 'Vhosts', cell: vhostsOf },
            { title: 'Limits', cell: ({ limits }) => describeLimits(limits), isMinor: true },
          ]}
          empty="The broker has no users of its own. Add one."
        />
      </Card>
    </Page>
  );
}

export function tagFields(tags: readonly string[] = []): Fields {
  return [
    ...Object.entries(TAGS).map(([tag, meaning]) => ({
      name: tag,
      label: `${tag}: ${meaning}`,
      kind: 'check' as const,
      initial: tags.includes(tag),
    })),
    {
      name: 'tags',
      label: 'Other tags',
      example: 'impersonator',
      initial: tags.filter((tag) => !Object.hasOwn(TAGS, tag)).join(', '),
    },
  ];
}

export function tagsOf(answers: Answers): string {
  return [...Object.keys(TAGS).filter((tag) => answers.flag(tag)), answers.text('tags')].join();
}

export const PASSWORD_FIELDS: Fields = [
  { name: 'password', label: 'Password', kind: 'password', isRequired: true, isShort: true },
  { name: 'again', label: 'Once more', kind: 'password', isRequired: true, isShort: true },
];

export function passwordOf(answers: Answers): string {
  if (answers.text('password') !== answers.text('again')) throw new Error('The two passwords differ.');
  return answers.text('password');
}

const ADD: Action = {
  label: 'Add a user',
  title: 'Add a user',
  verb: 'Add',
  explain: 'With no tag, a user is for messaging clients only.',
  fields: [{ name: 'name', label: 'Name', isRequired: true }, ...PASSWORD_FIELDS, ...tagFields()],
  async run(answers) {
    const name = answers.text('name');
    await createNew(path`users/${name}`, { password: passwordOf(answers), tags: tagsOf(answers) });
    go(['users', name]);
    return `Added ${quoted(name)}. Next, give it permissions in a vhost.`;
  },
};
