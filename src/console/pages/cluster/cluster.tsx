import {
  type ClusterReport,
  etcdAlarmOf,
  followerStateOf,
  type NodeReport,
  nodeStateOf,
  type VhostReport,
} from '../../../display/cluster.js';
import { useLive } from '../../api/use-live.js';
import { ActionButton, Actions } from '../../forms/action.js';
import { Card, Note, Page } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { numeric, Table, WholeTable } from '../../parts/table.js';
import { Badge, type Tone } from '../../parts/text.js';
import { useScope } from '../../state/place.js';
import { useRole } from '../../state/viewer.js';
import { nodeActions, promote, rebalance } from './actions.js';

const VHOST_TONES = { running: 'good', opening: 'quiet', blocked: 'bad', leaderless: 'bad' } as const;

export function ClusterPage() {
  const live = useLive<ClusterReport>('cluster');
  const mayChange = useRole('administrator');
  const { data } = live;
  return (
    <Page
      title="Cluster"
      about={
        data &&
        `Copies of each vhost: ${data.replicas} wanted, and ${data.min_in_sync} in sync needed to confirm.`
      }
      actions={data && mayChange && <ActionButton action={rebalance} />}
    >
      <Loaded live={live}>
        {(report) => (
          <>
            {etcdAlarmOf(report) && <Note tone="bad">{etcdAlarmOf(report)}</Note>}
            <Nodes report={report} mayChange={mayChange} />
            <Vhosts report={report} mayChange={mayChange} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

interface Props {
  report: ClusterReport;
  mayChange: boolean;
}

function toneOf(node: NodeReport): Tone {
  if (!node.answers) return 'bad';
  return nodeStateOf(node) === 'active' ? 'good' : 'warn';
}

function Nodes({ report, mayChange }: Props) {
  return (
    <Card title="Nodes">
      <Table<NodeReport>
        rows={report.nodes}
        keyOf={({ name }) => name}
        columns={[
          { title: 'Node', cell: ({ name }) => (name === report.node ? `${name} (this one)` : name) },
          { title: 'State', cell: (node) => <Badge tone={toneOf(node)}>{nodeStateOf(node)}</Badge> },
          { title: 'Address', cell: ({ address }) => address, isMinor: true },
          { title: 'Version', cell: ({ version }) => version, isMinor: true },
          numeric('Leads', ({ leaders }) => leaders),
          numeric('Copies', ({ copies }) => copies),
          mayChange && {
            title: 'Actions',
            kind: 'actions',
            cell: (node) => <Actions of={nodeActions(node)} />,
          },
        ]}
      />
    </Card>
  );
}

function Vhosts({ report, mayChange }: Props) {
  const scope = useScope();
  const rows = report.vhosts.filter(({ name }) => scope === undefined || name === scope);
  return (
    <Card title="Vhosts">
      <WholeTable<VhostReport>
        rows={rows}
        keyOf={({ name }) => name}
        empty="There is no vhost."
        columns={[
          { title: 'Vhost', cell: ({ name }) => name },
          { title: 'State', cell: ({ state }) => <Badge tone={VHOST_TONES[state]}>{state}</Badge> },
          {
            title: 'Leader',
            cell: ({ leader, successor }) => [leader, successor].filter(Boolean).join(' → '),
          },
          numeric('Epoch', ({ epoch }) => epoch, undefined, true),
          { title: 'Replicas', cell: ({ replicas }) => replicas.join(', '), isMinor: true },
          { title: 'In sync', cell: ({ in_sync }) => in_sync.join(', ') },
          { title: 'Followers', cell: (vhost) => <Followers of={vhost} /> },
          mayChange &&
            rows.some(({ leader }) => !leader) && {
              title: 'Actions',
              kind: 'actions',
              cell: (vhost) => <Actions of={promote(vhost, report.nodes)} />,
            },
        ]}
      />
    </Card>
  );
}

function Followers({ of: { followers } }: { of: VhostReport }) {
  return (
    <span class="pairs">
      {followers.map((follower) => (
        <Badge key={follower.node} tone={follower.in_sync ? 'quiet' : 'warn'}>
          {followerStateOf(follower)}
        </Badge>
      ))}
    </span>
  );
}
