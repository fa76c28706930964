import { bytes, counted, duration, plain } from '../../../display/format.js';
import type { Named, QueueDetail } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { Actions } from '../../forms/action.js';
import { DepthChart, RateChart, WITH_SAMPLES } from '../../parts/chart.js';
import { Card, Facts, Note, Page, Tabs } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { Badge, rateOf, Text } from '../../parts/text.js';
import { ConsumerTable } from '../clients/consumers.js';
import { Bindings } from '../exchanges/bindings.js';
import { PendingMessages, ReadyMessages, UnackedMessages } from '../messages/browsers.js';
import { MapAround } from '../routing/routing.js';
import { queueActions, queuePath } from './actions.js';
import { Diagnosis } from './concerns.js';
import { Settings } from './settings.js';
import { Groups, Partitions } from './stream.js';

export function QueuePage(named: Named) {
  const live = useLive<QueueDetail>(queuePath(named), WITH_SAMPLES);
  const { data } = live;
  const within: [string, string] = data?.type === 'stream' ? ['Streams', 'streams'] : ['Queues', 'queues'];
  return (
    <Page
      title={named.name}
      within={within}
      about={data && <QueueBadges queue={data} />}
      actions={data && <Actions of={queueActions(data)} />}
    >
      <Loaded live={live}>{(queue) => <Views queue={queue} />}</Loaded>
    </Page>
  );
}

function QueueBadges({ queue }: { queue: QueueDetail }) {
  return (
    <>
      in <Text of={queue.vhost} /> <Badge>{queue.type}</Badge>{' '}
      <Badge>{queue.durable ? 'durable' : 'not durable'}</Badge>{' '}
      {queue.auto_delete && <Badge>auto-delete</Badge>}{' '}
      {queue.exclusive && <Badge>exclusive to its connection</Badge>}
    </>
  );
}

function Views({ queue }: { queue: QueueDetail }) {
  const mayRead = queue.permitted.read && !queue.exclusive;
  const isStream = queue.type === 'stream';
  const routing = () => (
    <>
      <MapAround vhost={queue.vhost} focus={{ queue: queue.name }} />
      <Bindings of={queue} side="queue" mayBind={queue.permitted.write && !queue.exclusive} />
    </>
  );
  return (
    <>
      {queue.state === 'down' && (
        <Note tone="bad">Its vhost has stopped after a storage failure. The overview says what to do.</Note>
      )}
      <Diagnosis queue={queue} />
      <Tabs
        tabs={[
          { id: 'status', label: 'Status', show: () => <Status queue={queue} /> },
          mayRead && {
            id: 'messages',
            label: `Messages (${plain(queue.messages_ready)})`,
            show: () => <ReadyMessages queue={queue} />,
          },
          mayRead && {
            id: 'unacked',
            label: `Unacked (${plain(queue.messages_unacknowledged)})`,
            show: () => <UnackedMessages queue={queue} />,
          },
          mayRead &&
            !isStream && {
              id: 'pending',
              label: `Delayed and retrying (${plain(pendingIn(queue))})`,
              show: () => <PendingMessages owner={queuePath(queue)} vhost={queue.vhost} />,
            },
          { id: 'routing', label: 'Routing', show: routing },
          { id: 'settings', label: 'Settings', show: () => <Settings queue={queue} /> },
        ]}
      />
    </>
  );
}

function pendingIn(queue: QueueDetail): number {
  return queue.messages_delayed + queue.messages_retrying + queue.messages_held;
}

function Status({ queue }: { queue: QueueDetail }) {
  const { message_stats: stats, oldest_message_age: age, messages_ready: ready } = queue;
  const isStream = queue.type === 'stream';
  const change = queue.messages_ready_details.rate;
  const figures = {
    [isStream ? 'Messages' : 'Ready']: plain(ready),
    Unacked: plain(queue.messages_unacknowledged),
    In: rateOf(stats?.publish_details),
    Out: rateOf(stats?.deliver_get_details),
    Oldest: age === null ? '–' : duration(age),
    Consumers: plain(queue.consumers),
  };
  const storage = {
    Bodies: `${bytes(queue.message_bytes)} in ${counted(queue.messages, 'message')}`,
    'In memory': `about ${bytes(queue.memory)}`,
    'On disk': `about ${bytes(queue.disk_bytes)}, before any compression`,
    'After a restart': `${plain(queue.messages_persistent)} of ${plain(queue.messages)} would be there`,
    'Empty in': !isStream && ready > 0 && change < 0 && `about ${duration(ready / -change)}, at this rate`,
  };
  return (
    <>
      <Facts look="figures" of={figures} />
      {isStream && <Groups stream={queue} />}
      <div class="pair">
        <RateChart of={stats} />
        <DepthChart of={queue} />
      </div>
      <ConsumerTable consumers={queue.consumer_details} without="Queue" />
      <div class="pair">
        <Card title="Memory and disk">
          <Facts of={storage} />
        </Card>
        {isStream && <Partitions stream={queue} />}
      </div>
    </>
  );
}
