import { messageOf } from '../../../base/errors.js';
import { counted, quoted } from '../../../display/format.js';
import { path } from '../../api/client.js';
import type { RouteTrial } from '../../api/shapes.js';
import { type Live, useLive } from '../../api/use-live.js';
import { Answers, FieldList, type Fields, tableOfLines } from '../../forms/fields.js';
import { useLinkForm } from '../../forms/use-link-form.js';
import { Card, Note } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { QueueLink, Text } from '../../parts/text.js';
import { changeQuery, usePlace } from '../../state/place.js';

const MOST_NAMED = 50;

/** Runs the routing test that the URL's query describes. */
export function useTrial(vhost: string): Live<RouteTrial> | undefined {
  const { to, key, headers = '' } = usePlace().query;
  const isReadable = problemWith(headers) === undefined;
  const properties = isReadable && JSON.stringify({ headers: tableOfLines(headers) });
  const live = useLive<RouteTrial>(to && isReadable ? path`exchanges/${vhost}/${to}/route` : undefined, {
    routing_key: key,
    properties,
  });
  return to && isReadable ? live : undefined;
}

export function Tester({
  vhost,
  exchange,
  trial,
}: {
  vhost: string;
  exchange?: string;
  trial?: Live<RouteTrial>;
}) {
  const { to, key, headers = '' } = usePlace().query;
  const form = useLinkForm(to, key, headers);
  const problem = problemWith(headers);
  const fields: Fields = [
    {
      name: 'to',
      label: 'Exchange',
      suggest: path`exchanges/${vhost}`,
      initial: to ?? exchange,
      isRequired: true,
    },
    { name: 'key', label: 'Routing key', initial: key, example: 'order.eu.created' },
    { name: 'headers', label: 'Headers, a name=value on each line', kind: 'lines', initial: headers },
  ];
  const test = (event: Event) => {
    event.preventDefault();
    const answers = new Answers(event.target as HTMLFormElement);
    changeQuery({ to: answers.text('to'), key: answers.text('key'), headers: answers.text('headers') });
  };
  const clear = () => changeQuery({ to: undefined, key: undefined, headers: undefined });
  return (
    <Card title="Where would a message go?">
      <form class="tester" ref={form} onSubmit={test}>
        <FieldList fields={fields} />
        <div class="actions">
          <button type="submit" class="main">
            Test
          </button>
          <button type="button" disabled={!to} onClick={clear}>
            Clear
          </button>
        </div>
      </form>
      <div role="status">
        {problem && (
          <Note tone="bad">
            <Text of={problem} />
          </Note>
        )}
        {trial && (
          <Loaded
            live={trial}
            missing="There is no such exchange in this vhost. The default one is amq.default."
          >
            {(result) => <Result vhost={vhost} result={result} />}
          </Loaded>
        )}
      </div>
    </Card>
  );
}

function Result({ vhost, result: { queues, delayed_by: delayedBy } }: { vhost: string; result: RouteTrial }) {
  if (queues.length === 0)
    return (
      <Note tone="warn">
        No queue would get it. It would be dropped, or returned to a publisher that sets mandatory.
      </Note>
    );
  return (
    <Note tone="good">
      {counted(queues.length, 'queue')} would get it
      {delayedBy.length > 0 && <Text of={`, after its delay in ${delayedBy.map(quoted).join(', ')}`} />}:{' '}
      {queues.slice(0, MOST_NAMED).map((name, index) => (
        <span key={name}>
          {index > 0 && ', '}
          <QueueLink vhost={vhost} name={name} />
        </span>
      ))}
      {queues.length > MOST_NAMED && ' and more'}. Nothing was published.
    </Note>
  );
}

function problemWith(headers: string): string | undefined {
  try {
    tableOfLines(headers);
    return undefined;
  } catch (error) {
    return `Headers: ${messageOf(error)}`;
  }
}
