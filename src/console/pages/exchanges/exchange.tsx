import { counted, plain, quoted } from '../../../display/format.js';
import { path, request } from '../../api/client.js';
import type { ExchangeDetail, Named } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { type Action, Actions } from '../../forms/action.js';
import { Chart, WITH_SAMPLES } from '../../parts/chart.js';
import { Card, Facts, Note, Page, Tabs } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { Badge, ExchangeLink, Pairs, Text } from '../../parts/text.js';
import { go } from '../../state/place.js';
import { PendingMessages } from '../messages/browsers.js';
import { publish } from '../messages/publish.js';
import { MapAround } from '../routing/routing.js';
import { Bindings } from './bindings.js';
import { ExchangeBadges } from './exchanges.js';

export function ExchangePage({ vhost, name }: Named) {
  const source = path`exchanges/${vhost}/${name}`;
  const live = useLive<ExchangeDetail>(source, WITH_SAMPLES);
  const { data } = live;
  const about = data && (
    <>
      in <Text of={vhost} /> <Badge>{data.type}</Badge> <ExchangeBadges exchange={data} />
    </>
  );
  const actions = data && (
    <Actions
      of={[
        data.permitted.write && !data.internal && publish(data),
        data.permitted.configure && !name.startsWith('amq.') && remove(source, data),
      ]}
    />
  );
  return (
    <Page title={name} within={['Exchanges', 'exchanges']} about={about} actions={actions}>
      <Loaded live={live}>
        {(exchange) => (
          <Tabs
            tabs={[
              { id: 'status', label: 'Status', show: () => <Status exchange={exchange} /> },
              {
                id: 'routing',
                label: 'Routing',
                show: () => <MapAround vhost={vhost} focus={{ exchange: name }} />,
              },
              exchange.messages_delayed !== undefined &&
                exchange.permitted.read && {
                  id: 'pending',
                  label: `Delayed (${plain(exchange.messages_delayed)})`,
                  show: () => <PendingMessages owner={source} vhost={vhost} />,
                },
            ]}
          />
        )}
      </Loaded>
    </Page>
  );
}

function Status({ exchange }: { exchange: ExchangeDetail }) {
  const { vhost, message_stats: stats, alternate_exchange: alternate, permitted } = exchange;
  const settings = {
    Type: exchange.type,
    Arguments: Object.keys(exchange.arguments).length > 0 ? <Pairs of={exchange.arguments} /> : 'none',
    Policy: exchange.policy ?? 'none',
    'If no binding matches':
      alternate === undefined ? (
        'the message is dropped, or returned if it is mandatory'
      ) : (
        <ExchangeLink vhost={vhost} name={alternate} />
      ),
  };
  return (
    <>
      <div class="pair">
        <Chart
          title="Messages a second"
          isRate
          lines={{ Published: stats?.publish_in_details, 'Copies to queues': stats?.publish_out_details }}
        />
        <Card title="Settings">
          <Facts of={settings} />
        </Card>
      </div>
      {exchange.name === '' ? (
        <Note>
          The default exchange has no bindings. It sends each message to the queue that its routing key names.
        </Note>
      ) : (
        <>
          <Bindings of={exchange} side="source" mayBind={permitted.read} />
          <Bindings of={exchange} side="destination" mayBind={permitted.write} />
        </>
      )}
    </>
  );
}

function remove(source: string, { name, messages_delayed: delayed }: ExchangeDetail): Action {
  return {
    label: 'Delete',
    title: `Delete ${quoted(name)}?`,
    loses: `Its bindings${delayed === undefined ? '' : ` and its ${counted(delayed, 'delayed message')}`} will be lost for good. A client that publishes to it gets an error, and dead letters for it go nowhere. Queues keep their messages.`,
    async run() {
      await request('DELETE', source);
      go(['exchanges']);
      return `Deleted ${quoted(name)}.`;
    },
  };
}
