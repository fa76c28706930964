import { bytes, counted, quoted } from '../../../display/format.js';
import { path, request } from '../../api/client.js';
import type { Connection } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { type Action, Actions } from '../../forms/action.js';
import { Chart, WITH_SAMPLES } from '../../parts/chart.js';
import { Card, Facts, Note, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { Loaded } from '../../parts/loaded.js';
import { numeric } from '../../parts/table.js';
import { Badge, NameLink, Pairs, Text, Time } from '../../parts/text.js';
import { useVhostColumn } from '../../parts/vhost-column.js';
import { go, useScope } from '../../state/place.js';
import { useRole, useViewer } from '../../state/viewer.js';
import { ChannelList } from './channels.js';

const bytesPerSecond = (rate: number) => `${bytes(Math.round(rate))}/s`;

export function ConnectionsPage() {
  const scope = useScope();
  const name = ({ name, user_provided_name: given }: Connection) => (
    <>
      <NameLink to="connections" name={name} />
      {given && (
        <div class="aside">
          <Text of={given} />
        </div>
      )}
    </>
  );
  return (
    <Page
      title="Connections"
      about={!useRole('monitoring') && 'You see your own. The monitoring tag shows all.'}
    >
      <Card>
        <List<Connection>
          source={scope ? path`vhosts/${scope}/connections` : 'connections'}
          noun="connections"
          keyOf={({ name }) => name}
          columns={[
            { title: 'Name', sort: 'name', cell: name },
            useVhostColumn(),
            { title: 'User', sort: 'user', cell: ({ user }) => user },
            {
              title: 'State',
              sort: 'state',
              cell: ({ state }) => <Badge tone={state === 'running' ? 'good' : 'bad'}>{state}</Badge>,
            },
            {
              title: 'Protocol',
              sort: 'protocol',
              cell: (row) => row.protocol + (row.ssl_protocol ? ', TLS' : ''),
              isMinor: true,
            },
            numeric('Channels', (row) => row.channels, 'channels', true),
            numeric(
              'From it',
              (row) => bytesPerSecond(row.recv_oct_details.rate),
              'recv_oct_details.rate',
              true,
            ),
            numeric(
              'To it',
              (row) => bytesPerSecond(row.send_oct_details.rate),
              'send_oct_details.rate',
              true,
            ),
            numeric('Since', (row) => <Time of={row.connected_at} />, 'connected_at', true),
          ]}
          empty="No client is connected. If one should be, the broker's log says why it was refused."
        />
      </Card>
    </Page>
  );
}

export function ConnectionPage({ name }: { name: string }) {
  const source = path`connections/${name}`;
  const live = useLive<Connection>(source, WITH_SAMPLES);
  const [{ user }, isAdministrator] = [useViewer(), useRole('administrator')];
  const { data } = live;
  const actions = data && (
    <Actions of={[(isAdministrator || data.user === user.name) && close(source, data)]} />
  );
  return (
    <Page
      title={name}
      within={['Connections', 'connections']}
      about={<Text of={data?.user_provided_name ?? ''} />}
      actions={actions}
    >
      <Loaded
        live={live}
        missing="This connection has closed. A client that reconnects gets a new name: find it under Connections."
      >
        {(connection) => (
          <>
            {connection.state === 'blocked' && (
              <Note tone="warn">
                Its publishing is blocked by the disk alarm or a limit of its vhost. The overview says which.
              </Note>
            )}
            <div class="pair">
              <Chart
                title="Bytes a second"
                isRate
                format={bytesPerSecond}
                lines={{
                  'From the client': connection.recv_oct_details,
                  'To the client': connection.send_oct_details,
                }}
              />
              <About connection={connection} />
            </div>
            <Card title="Channels">
              <ChannelList source={`${source}/channels`} empty="It has no channel open." />
            </Card>
          </>
        )}
      </Loaded>
    </Page>
  );
}

function About({ connection }: { connection: Connection }) {
  const { capabilities: _, ...properties } = connection.client_properties;
  const facts = {
    User: `${connection.user}, by ${connection.auth_mechanism}`,
    Vhost: connection.vhost,
    Protocol: `${connection.protocol}, ${connection.ssl_protocol ?? 'not encrypted'}`,
    Certificate: connection.peer_cert_subject,
    Heartbeat: connection.timeout > 0 ? `${connection.timeout} s` : 'off',
    Since: <Time of={connection.connected_at} />,
    'It says': <Pairs of={properties} />,
  };
  return (
    <Card title="The client">
      <Facts of={facts} />
    </Card>
  );
}

function close(source: string, { name, user_provided_name: given, channels }: Connection): Action {
  return {
    label: 'Close',
    title: `Close ${quoted(given ?? name)}?`,
    verb: 'Close the connection',
    loses: `Its exclusive queues, their messages and its open transactions will be lost, and auto-delete queues may go. What is unacked on its ${counted(channels, 'channel')} is requeued. The client may reconnect.`,
    async run() {
      await request('DELETE', source);
      go(['connections']);
      return 'Closed.';
    },
  };
}
