import { bytes, duration } from '../../../display/format.js';
import { path } from '../../api/client.js';
import type { Queue } from '../../api/shapes.js';
import { ActionButton } from '../../forms/action.js';
import { Card, Page } from '../../parts/layout.js';
import { List } from '../../parts/list.js';
import { type Columns, numeric, rateColumn } from '../../parts/table.js';
import { Badge, QueueLink } from '../../parts/text.js';
import { useVhostColumn } from '../../parts/vhost-column.js';
import { changeQuery, usePlace } from '../../state/place.js';
import { NO_VHOST, useOwnVhosts, useViewer } from '../../state/viewer.js';
import { addQueue, addStream } from './add.js';
import { Concerns } from './concerns.js';

const RATES: Columns<Queue> = [
  rateColumn('In', 'publish'),
  rateColumn('Out', 'deliver_get'),
  numeric('Consumers', (queue) => queue.consumers, 'consumers', true),
  numeric('Size', (queue) => bytes(queue.message_bytes), 'message_bytes', true),
  numeric(
    'Oldest',
    ({ oldest_message_age: age }) => age !== null && duration(age),
    'oldest_message_age',
    true,
  ),
];

export function QueuesPage() {
  const columns: Columns<Queue> = [
    numeric('Ready', (queue) => queue.messages_ready, 'messages_ready'),
    numeric('Unacked', (queue) => queue.messages_unacknowledged, 'messages_unacknowledged'),
    numeric('Total', (queue) => queue.messages, 'messages', true),
  ];
  return (
    <QueueList
      title="Queues"
      columns={columns}
      add={addQueue}
      empty="There are no queues here yet. A client declares its own, or you can add one."
    />
  );
}

export function StreamsPage() {
  const columns: Columns<Queue> = [
    numeric('Messages', (queue) => queue.messages, 'messages'),
    numeric('Partitions', (queue) => queue.partitions, 'partitions', true),
    numeric('Groups', (queue) => queue.consumer_groups, 'consumer_groups'),
  ];
  const empty =
    'There are no streams here yet. A stream keeps its messages after they are read: add one, or declare a queue with x-queue-type=stream.';
  return <QueueList title="Streams" columns={columns} add={addStream} empty={empty} onlyStreams />;
}

interface Props {
  title: string;
  columns: Columns<Queue>;
  add: typeof addQueue;
  empty: string;
  onlyStreams?: true;
}

function QueueList({ title, columns, add, empty, onlyStreams }: Props) {
  const { vhost, concerning } = usePlace().query;
  const vhosts = useOwnVhosts();
  const seesNone = useViewer().vhosts.length === 0;
  const filter = (
    <label class="inline">
      <input
        type="checkbox"
        checked={!!concerning}
        onChange={() => changeQuery({ concerning: concerning ? undefined : true, page: undefined })}
      />
      Needs attention
    </label>
  );
  const name = (queue: Queue) => (
    <>
      <QueueLink {...queue} /> {!onlyStreams && queue.type !== 'classic' && <Badge>{queue.type}</Badge>}{' '}
      <Concerns of={queue.concerns} />
    </>
  );
  return (
    <Page title={title} actions={vhosts.length > 0 && <ActionButton action={add(vhosts, vhost)} isMain />}>
      <Card>
        <List<Queue>
          source={path`queues/${vhost}`}
          query={{ streams: onlyStreams, concerning: !!concerning }}
          noun={title.toLowerCase()}
          filters={filter}
          keyOf={(queue) => [queue.vhost, queue.name]}
          columns={[{ title: 'Name', sort: 'name', cell: name }, useVhostColumn(), ...columns, ...RATES]}
          empty={seesNone ? NO_VHOST : concerning ? 'None needs attention.' : empty}
        />
      </Card>
    </Page>
  );
}
