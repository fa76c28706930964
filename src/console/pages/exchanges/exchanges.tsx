import { quoted } from '../../../display/format.js';
import { createNew, path } from '../../api/client.js';
import type { Exchange, Overview } from '../../api/shapes.js';
import { useOnce } from '../../api/use-live.js';
import { type Action, ActionButton } from '../../forms/action.js';
import { tableField, vhostField } from '../../forms/fields.js';
import { Card, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { rateColumn } from '../../parts/table.js';
import { Badge, ExchangeLink } from '../../parts/text.js';
import { useVhostColumn } from '../../parts/vhost-column.js';
import { go, useScope } from '../../state/place.js';
import { NO_VHOST, useOwnVhosts } from '../../state/viewer.js';

export function ExchangesPage() {
  const scope = useScope();
  const vhosts = useOwnVhosts();
  const types = useOnce<Overview>('overview', { columns: 'exchange_types' }).data?.exchange_types.map(
    ({ name }) => name,
  );
  return (
    <Page
      title="Exchanges"
      actions={types && vhosts.length > 0 && <ActionButton action={add(vhosts, scope, types)} isMain />}
    >
      <Card>
        <List<Exchange>
          source={path`exchanges/${scope}`}
          noun="exchanges"
          keyOf={({ vhost, name }) => [vhost, name]}
          columns={[
            { title: 'Name', sort: 'name', cell: (exchange) => <ExchangeLink {...exchange} /> },
            useVhostColumn(),
            { title: 'Type', sort: 'type', cell: ({ type }) => type },
            { title: 'Traits', cell: (exchange) => <ExchangeBadges exchange={exchange} />, isMinor: true },
            rateColumn('In', 'publish_in', false),
            rateColumn('To queues', 'publish_out'),
          ]}
          empty={NO_VHOST}
        />
      </Card>
    </Page>
  );
}

export function ExchangeBadges({ exchange }: { exchange: Exchange }) {
  return (
    <span class="badges">
      {!exchange.durable && <Badge>not durable</Badge>}
      {exchange.auto_delete && <Badge>auto-delete</Badge>}
      {exchange.internal && <Badge>internal</Badge>}
      {exchange.alternate_exchange !== undefined && <Badge>has an alternate</Badge>}
    </span>
  );
}

function add(vhosts: string[], scope: string | undefined, types: string[]): Action {
  return {
    label: 'Add an exchange',
    title: 'Add an exchange',
    verb: 'Add',
    fields: [
      { name: 'name', label: 'Name', isRequired: true },
      vhostField(vhosts, scope),
      { name: 'type', label: 'Type', options: types, isShort: true },
      { name: 'durable', label: 'Durable: it survives a restart', kind: 'check', initial: true },
      { name: 'auto_delete', label: 'Delete it when its last binding goes', kind: 'check' },
      { name: 'internal', label: 'Internal: only other exchanges send to it', kind: 'check' },
      tableField('arguments', 'Arguments', 'alternate-exchange=unrouted'),
    ],
    async run(answers) {
      const [vhost, name] = [answers.text('vhost'), answers.text('name')];
      const flags = Object.fromEntries(
        ['durable', 'auto_delete', 'internal'].map((flag) => [flag, answers.flag(flag)]),
      );
      await createNew(path`exchanges/${vhost}/${name}`, {
        ...flags,
        type: answers.text('type'),
        arguments: answers.table('arguments'),
      });
      go(['exchanges', vhost, name]);
      return `Added ${quoted(name)}.`;
    },
  };
}
