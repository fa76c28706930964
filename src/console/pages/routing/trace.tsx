import type { MessageTrace, TraceEvent } from '../../../broker/tracing/events.js';
import { counted, duration } from '../../../display/format.js';
import { sentence } from '../../../display/timeline.js';
import { path } from '../../api/client.js';
import type { Overview } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { ActionButton } from '../../forms/action.js';
import { Answers } from '../../forms/fields.js';
import { useLinkForm } from '../../forms/use-link-form.js';
import { Card, Empty, Note, Page } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { QueueLink, Text, Time, type Tone } from '../../parts/text.js';
import { go, usePlace } from '../../state/place.js';
import { useRole, useViewer } from '../../state/viewer.js';
import { switchTracing } from '../admin/vhosts.js';
import { Discarded } from '../overview/discarded.js';
import { OneVhost } from './one-vhost.js';

const SETBACKS = ['requeued', 'retrying', 'duplicate', 'held', 'cancelled'];
const FAILURES = [
  'refused',
  'rejected',
  'expired',
  'maxlen',
  'delivery_limit',
  'dead_lettered',
  'parked',
  'dropped',
  'purged',
  'queue_deleted',
];

export function TracePage() {
  return (
    <Page title="Trace" about="What happened to a message, by its message id.">
      <OneVhost>{(vhost) => <Trace vhost={vhost} />}</OneVhost>
    </Page>
  );
}

function Trace({ vhost }: { vhost: string }) {
  const { id } = usePlace().query;
  const form = useLinkForm(id);
  const isAdministrator = useRole('administrator');
  const isOn = useViewer().vhosts.some(({ name, tracing }) => name === vhost && tracing);
  const story = useLive<MessageTrace>(id && isOn ? path`vhosts/${vhost}/trace/${id}` : undefined);
  const discarded = useLive<Overview>('overview', { vhost, columns: 'discarded_messages' }).data
    ?.discarded_messages;
  const find = (event: Event) => {
    event.preventDefault();
    go(['trace'], { id: new Answers(event.target as HTMLFormElement).text('id') });
  };
  const missing =
    'There is no record of this id. It has not been seen since tracing began, or it was over 10,000 ids ago. This page fills in if it comes.';
  return (
    <>
      {!isOn && (
        <Note tone="warn">
          Tracing is off in this vhost, so nothing is recorded.{' '}
          {isAdministrator ? 'Turn it on, and send the message again.' : 'An administrator can turn it on.'}
        </Note>
      )}
      <Card>
        <form ref={form} class="toolbar" onSubmit={find}>
          <input
            type="search"
            name="id"
            aria-label="Message id"
            placeholder="Message id"
            defaultValue={id ?? ''}
            required
          />
          <button type="submit" class="main">
            Trace
          </button>
          <span class="count">
            {isAdministrator && <ActionButton action={switchTracing(vhost, !isOn)} />}
          </span>
        </form>
        {id && isOn ? (
          <Loaded live={story} missing={missing}>
            {(story) => <Timeline vhost={vhost} story={story} />}
          </Loaded>
        ) : (
          <Empty>Type a message id, or follow “Trace this message” from the messages of a queue.</Empty>
        )}
      </Card>
      {discarded && <Discarded counts={discarded} />}
    </>
  );
}

function Timeline({ vhost, story: { events, still_in: queues } }: { vhost: string; story: MessageTrace }) {
  const start = Date.parse(events[0]?.at ?? '');
  return (
    <>
      <Note>
        {queues.length === 0 ? 'No queue has it now.' : 'It is still in '}
        {queues.map((name, index) => (
          <span key={name}>
            <QueueLink vhost={vhost} name={name} />
            {index < queues.length - 1 ? ', ' : '.'}
          </span>
        ))}
      </Note>
      <ol class="timeline">
        {events.map((event, index) => (
          <li key={`${event.at}${index}`} class={toneOf(event)}>
            <span class="when">
              {index === 0 ? (
                <Time of={event.at} />
              ) : (
                <time dateTime={event.at} title={event.at}>
                  {elapsed(Date.parse(event.at) - start)}
                </time>
              )}
            </span>
            <span class="step">
              {event.omitted_before && <em>After {counted(event.omitted_before, 'event')} not kept: </em>}
              <Text of={sentence(event)} />
            </span>
          </li>
        ))}
      </ol>
    </>
  );
}

function elapsed(ms: number): string {
  return `+${ms < 1000 ? `${ms} ms` : ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : duration(ms / 1000)}`;
}

function toneOf(step: TraceEvent): Tone {
  if (FAILURES.includes(step.event) || ('queue_count' in step && step.queue_count === 0)) return 'bad';
  if (SETBACKS.includes(step.event)) return 'warn';
  return step.event === 'acked' ? 'good' : 'quiet';
}
