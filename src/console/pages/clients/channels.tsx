import { plain } from '../../../display/format.js';
import { path } from '../../api/client.js';
import type { Channel } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { RateChart, WITH_SAMPLES } from '../../parts/chart.js';
import { Card, Facts, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { Loaded } from '../../parts/loaded.js';
import { numeric, rateColumn } from '../../parts/table.js';
import { NameLink } from '../../parts/text.js';
import { useVhostColumn } from '../../parts/vhost-column.js';
import { useScope } from '../../state/place.js';
import { ConsumerTable, limitOf } from './consumers.js';

export function ChannelsPage() {
  const scope = useScope();
  return (
    <Page title="Channels">
      <Card>
        <ChannelList
          source={scope ? path`vhosts/${scope}/channels` : 'channels'}
          empty="No channel is open. A client opens one once it has connected."
        />
      </Card>
    </Page>
  );
}

export function ChannelList({ source, empty }: { source: string; empty: string }) {
  return (
    <List<Channel>
      source={source}
      noun="channels"
      keyOf={({ name }) => name}
      columns={[
        { title: 'Name', sort: 'name', cell: ({ name }) => <NameLink to="channels" name={name} /> },
        useVhostColumn(),
        { title: 'User', sort: 'user', cell: ({ user }) => user, isMinor: true },
        { title: 'Mode', cell: modeOf, isMinor: true },
        numeric('Consumers', (row) => row.consumer_count, 'consumer_count', true),
        numeric('Unacked', (row) => row.messages_unacknowledged, 'messages_unacknowledged'),
        numeric('Unconfirmed', (row) => row.messages_unconfirmed, 'messages_unconfirmed', true),
        rateColumn('Publishes', 'publish'),
        rateColumn('Receives', 'deliver_get'),
      ]}
      empty={empty}
    />
  );
}

export function ChannelPage({ name }: { name: string }) {
  const live = useLive<Channel>(path`channels/${name}`, WITH_SAMPLES);
  const factsOf = (channel: Channel) => ({
    Connection: <NameLink to="connections" name={channel.connection_details.name} />,
    User: channel.user,
    Vhost: channel.vhost,
    Mode: modeOf(channel),
    Prefetch: `${limitOf(channel.prefetch_count)} for each consumer, ${limitOf(channel.global_prefetch_count)} for all`,
    Unacked: plain(channel.messages_unacknowledged),
    Unconfirmed: channel.confirm && plain(channel.messages_unconfirmed),
    Uncommitted: channel.transactional && plain(channel.messages_uncommitted),
  });
  return (
    <Page title={name} within={['Channels', 'channels']}>
      <Loaded live={live} missing="This channel has closed. The open ones are under Channels.">
        {(channel) => (
          <>
            <div class="pair">
              <RateChart of={channel.message_stats} />
              <Card title="The channel">
                <Facts of={factsOf(channel)} />
              </Card>
            </div>
            <ConsumerTable consumers={channel.consumer_details ?? []} without="Channel" />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function modeOf({ confirm, transactional }: Channel): string {
  return transactional ? 'transactions' : confirm ? 'confirms' : 'plain';
}
