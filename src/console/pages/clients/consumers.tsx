import { plain } from '../../../display/format.js';
import { path } from '../../api/client.js';
import type { Channel, Consumer } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { Card, Empty, Facts, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { Loaded } from '../../parts/loaded.js';
import { type Column, numeric, WholeTable } from '../../parts/table.js';
import { Badge, NameLink, Pairs, QueueLink, Text } from '../../parts/text.js';
import { linkTo, useScope } from '../../state/place.js';

const GONE = 'This consumer has gone. The present ones are under Consumers.';

const keyOf = (consumer: Consumer) => [consumer.channel_details.name, consumer.consumer_tag];

const COLUMNS: Column<Consumer>[] = [
  {
    title: 'Tag',
    sort: 'consumer_tag',
    cell: (consumer) => (
      <a href={linkTo(['consumers', ...keyOf(consumer)])}>
        <Text of={consumer.consumer_tag} />
      </a>
    ),
  },
  {
    title: 'Client',
    cell: ({ channel_details: client }) => client.user_provided_name ?? client.user,
    isMinor: true,
  },
  { title: 'Queue', sort: 'queue.name', cell: ({ queue }) => <QueueLink {...queue} /> },
  {
    title: 'Channel',
    sort: 'channel_details.name',
    cell: ({ channel_details: { name } }) => <NameLink to="channels" name={name} />,
    isMinor: true,
  },
  { title: 'State', cell: (consumer) => <State consumer={consumer} />, isMinor: true },
  numeric('Unacked', (consumer) => consumer.messages_unacknowledged, 'messages_unacknowledged'),
  numeric('Prefetch', (consumer) => limitOf(consumer.prefetch_count), 'prefetch_count', true),
];

export function limitOf(prefetch: number): string {
  return prefetch === 0 ? 'no limit' : plain(prefetch);
}

export function ConsumersPage() {
  return (
    <Page title="Consumers">
      <Card>
        <List
          source={path`consumers/${useScope()}`}
          noun="consumers"
          keyOf={keyOf}
          columns={COLUMNS}
          empty="Nothing consumes here. A client's basic.consume shows up at once."
        />
      </Card>
    </Page>
  );
}

/** @param without the column that would say the same in each row */
export function ConsumerTable({ consumers, without }: { consumers: Consumer[]; without: string }) {
  return (
    <Card title="Consumers">
      <WholeTable
        rows={consumers}
        keyOf={keyOf}
        columns={COLUMNS.filter(({ title }) => title !== without)}
        empty="It has no consumer."
      />
    </Card>
  );
}

export function ConsumerPage({ channel, tag }: { channel: string; tag: string }) {
  const live = useLive<Channel>(path`channels/${channel}`);
  const factsOf = (consumer: Consumer) => ({
    Queue: <QueueLink {...consumer.queue} />,
    Channel: <NameLink to="channels" name={channel} />,
    User: consumer.channel_details.user,
    State: <State consumer={consumer} />,
    Acks: consumer.ack_required ? 'by the client' : 'none: a message is gone once it is sent',
    Unacked: (
      <a href={linkTo(['queues', consumer.queue.vhost, consumer.queue.name], { tab: 'unacked' })}>
        {plain(consumer.messages_unacknowledged)}
      </a>
    ),
    Prefetch: limitOf(consumer.prefetch_count),
    Exclusive: plain(consumer.exclusive),
    Arguments: Object.keys(consumer.arguments).length > 0 && <Pairs of={consumer.arguments} />,
  });
  return (
    <Page title={tag} within={['Consumers', 'consumers']}>
      <Card>
        <Loaded live={live} missing={GONE}>
          {({ consumer_details: consumers }) => {
            const consumer = consumers?.find((each) => each.consumer_tag === tag);
            return consumer ? <Facts of={factsOf(consumer)} /> : <Empty>{GONE}</Empty>;
          }}
        </Loaded>
      </Card>
    </Page>
  );
}

function State({
  consumer: { active, prefetch_count: limit, messages_unacknowledged: unacked },
}: {
  consumer: Consumer;
}) {
  if (!active) return <Badge>standing by</Badge>;
  return limit > 0 && unacked >= limit ? (
    <Badge tone="warn">at its limit</Badge>
  ) : (
    <Badge tone="good">has room</Badge>
  );
}
