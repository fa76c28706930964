// Reading messages a page at a time. Nothing here takes one.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { bytes, counted, quoted } from '../../../display/format.js';
import { request } from '../../api/client.js';
import type { Message, Queue } from '../../api/shapes.js';
import { useOnce } from '../../api/use-live.js';
import { type Action, ActionButton } from '../../forms/action.js';
import { Answers } from '../../forms/fields.js';
import { useLinkForm } from '../../forms/use-link-form.js';
import { Card, Empty } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { changeQuery, type Query, usePlace } from '../../state/place.js';
import { queuePath } from '../queues/actions.js';
import { MessageRow } from './message.js';

export const PLACE_FORMS =
  'first, last, next, an offset, an age such as 2h, or a time such as 2027-01-31T12:00:00Z';

const PER_PAGE = 25;
const BODY_LIMITS = [32 * 1024, 1024 * 1024];

export function ReadyMessages({ queue }: { queue: Queue }) {
  const { offset, partition } = usePlace().query;
  const form = useLinkForm(offset, partition);
  const source = `${queuePath(queue)}/browse`;
  if (queue.type !== 'stream')
    return (
      <Browser
        title="Ready messages, in the order of delivery"
        vhost={queue.vhost}
        source={source}
        empty="No message is ready. Publish one, or look under Unacked."
      />
    );
  const seek = (event: Event) => {
    event.preventDefault();
    const answers = new Answers(event.target as HTMLFormElement);
    changeQuery({
      offset: answers.text('offset').trim(),
      partition: answers.text('partition').trim(),
      after: undefined,
    });
  };
  return (
    <Browser
      title="Messages, oldest first"
      vhost={queue.vhost}
      source={source}
      query={{ offset, partition }}
      empty="There is no message from here on. Try an earlier place."
    >
      <form ref={form} class="toolbar" onSubmit={seek}>
        <label class="inline">
          From{' '}
          <input
            name="offset"
            defaultValue={offset ?? ''}
            placeholder="first, 1200 or 2h"
            title={PLACE_FORMS}
          />
        </label>
        <label class="inline">
          Partition <input name="partition" defaultValue={partition ?? ''} placeholder="All" size={4} />
        </label>
        <button type="submit">Go</button>
      </form>
    </Browser>
  );
}

export function UnackedMessages({ queue }: { queue: Queue }) {
  return (
    <Browser
      title="Delivered and not yet settled"
      vhost={queue.vhost}
      source={`${queuePath(queue)}/unacked`}
      empty="No client holds a message at this moment. Refresh to look again."
    />
  );
}

/** @param owner the path of a queue or of a delayed exchange */
export function PendingMessages({ owner, vhost }: { owner: string; vhost: string }) {
  const actionsOf = ({ state, properties: { message_id: id } }: Message) => {
    if (state === 'held') return null;
    return id ? (
      <ActionButton action={cancel(owner, id)} />
    ) : (
      <span class="aside">Only a message with an id can be cancelled.</span>
    );
  };
  return (
    <Browser
      title="Waiting for their time, in due order"
      vhost={vhost}
      source={`${owner}/pending`}
      actionsOf={actionsOf}
      actions={<ActionButton action={cancel(owner)} />}
      empty="No message is delayed, or waits for a retry."
    />
  );
}

function cancel(owner: string, known?: string): Action {
  return {
    label: known ? 'Cancel this message' : 'Cancel by id',
    title: known ? `Cancel ${quoted(known)}?` : 'Cancel a message?',
    verb: 'Drop it',
    loses:
      'Every delayed or retrying message here with this id will be lost for good. None is dead-lettered.',
    fields: [!known && { name: 'id', label: 'Message id', isRequired: true }],
    async run(answers) {
      const { cancelled } = await request<{ cancelled: number }>('POST', `${owner}/cancel`, {
        message_id: known ?? answers.text('id'),
      });
      if (cancelled === 0)
        throw new Error('No message with this id is waiting. It may have been delivered already.');
      return `Cancelled ${counted(cancelled, 'message')}.`;
    },
  };
}

interface Props {
  title: string;
  vhost: string;
  source: string;
  query?: Query;
  empty: string;
  actions?: ComponentChildren;
  actionsOf?(message: Message): ComponentChildren;
  children?: ComponentChildren;
}

/** It does not poll, so that a message stays put while it is read. */
function Browser({ title, vhost, source, query, empty, actions, actionsOf, children }: Props) {
  const { after } = usePlace().query;
  const [truncate, setTruncate] = useState(BODY_LIMITS[0]);
  const [round, setRound] = useState(0);
  const live = useOnce<{ items: Message[]; next: string | null }>(source, {
    ...query,
    after,
    truncate,
    count: PER_PAGE,
    round,
  });
  const next = live.data?.next;
  const controls = (
    <>
      {actions}
      <select
        aria-label="How much of each body to read"
        value={truncate}
        onChange={(event) => setTruncate(Number(event.currentTarget.value))}
      >
        {BODY_LIMITS.map((limit) => (
          <option key={limit} value={limit}>
            Bodies up to {bytes(limit)}
          </option>
        ))}
      </select>
      <button type="button" onClick={() => setRound(round + 1)}>
        Refresh
      </button>
    </>
  );
  return (
    <Card title={title} actions={controls}>
      {children}
      <Loaded live={live}>
        {({ items }) =>
          items.length === 0 ? (
            <Empty>{after ? 'There are no more. Go back to the start.' : empty}</Empty>
          ) : (
            <div>
              {items.map((message, index) => (
                <MessageRow
                  key={[index, message.enqueued_at, message.due_at].join()}
                  vhost={vhost}
                  message={message}
                  actions={actionsOf?.(message)}
                />
              ))}
            </div>
          )
        }
      </Loaded>
      <nav class="pager" aria-label="Pages">
        <span>Looking takes nothing, and marks nothing as redelivered.</span>
        <button type="button" disabled={!after} onClick={() => changeQuery({ after: undefined })}>
          Start
        </button>
        <button type="button" disabled={!next} onClick={() => changeQuery({ after: next ?? undefined })}>
          Next
        </button>
      </nav>
    </Card>
  );
}
