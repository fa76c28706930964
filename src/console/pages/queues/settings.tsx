import { bytes, duration, quoted } from '../../../display/format.js';
import type { QueueDetail, Setting } from '../../api/shapes.js';
import { Card } from '../../parts/layout.js';
import { WholeTable } from '../../parts/table.js';
import { QueueLink, Text } from '../../parts/text.js';
import { linkTo } from '../../state/place.js';

type Offer = Setting['overruled'][number];

const IN_MILLISECONDS = /(ttl|expires|timeout|window|after|retry-min|retry-max)$/;

export function Settings({ queue }: { queue: QueueDetail }) {
  const source = ({ source, policy }: Offer) =>
    policy === undefined ? (
      source === 'upgrade' ? (
        'kept from before the upgrade, until its policy is saved again'
      ) : (
        'its own argument'
      )
    ) : (
      <a
        href={linkTo(['policies'], {
          vhost: queue.vhost,
          [source === 'policy' ? 'search' : 'operator-search']: policy,
        })}
      >
        <Text of={`${source.replace('_', ' ')} ${quoted(policy)}`} />
      </a>
    );
  const overruled = ({ name, overruled }: Setting) =>
    overruled.map((offer) => (
      <div key={offer.source}>
        <Value name={name} offer={offer} /> from {source(offer)}
      </div>
    ));
  return (
    <Card title="Settings in effect">
      <WholeTable<Setting>
        rows={queue.settings}
        keyOf={({ name }) => name}
        columns={[
          { title: 'Setting', cell: ({ name }) => name },
          {
            title: 'Value',
            cell: ({ name, applied }) => (applied ? <Value name={name} offer={applied} /> : 'no effect here'),
          },
          { title: 'From', cell: ({ applied }) => applied && source(applied) },
          { title: 'Not used', cell: overruled },
        ]}
        empty="It has no arguments, and no policy reaches it."
      />
      <p class="aside">
        {queue.parking_queue !== undefined && (
          <>
            After its last retry a message is parked in{' '}
            <QueueLink vhost={queue.vhost} name={queue.parking_queue} />.{' '}
          </>
        )}
        What is not listed is off or has no limit. Arguments are fixed, but a{' '}
        <a href={linkTo(['policies'], { vhost: queue.vhost })}>policy</a> changes a queue that is in use.
      </p>
    </Card>
  );
}

function Value({ name, offer: { value } }: { name: string; offer: Offer }) {
  const isLarge = typeof value === 'number' && value >= 2048;
  const meaning =
    isLarge && (name.endsWith('bytes') ? bytes(value) : IN_MILLISECONDS.test(name) && duration(value / 1000));
  return (
    <>
      <code>
        <Text of={value === null ? 'none' : JSON.stringify(value)} />
      </code>
      {meaning && ` (${meaning})`}
    </>
  );
}
