// Messages that wait for their time: delayed in a queue or an exchange, or between the retries of a queue or a stream's group.
import { z } from 'zod';
import { returnsIn } from '../../arguments/retry-plan.js';
import { preconditionFailed } from '../../base/errors.js';
import { withoutBlindCopies } from '../../broker/publisher.js';
import type { Session } from '../../broker/session.js';
import { groupOf, streamOf } from '../../broker/stream-operations.js';
import { shortText } from '../../definitions/shapes.js';
import { listPending, type PendingOwner } from '../../engine/timing/pending-list.js';
import { MOST_BYTES_READ } from '../../engine/tracks/browse.js';
import { Role, roleOf } from '../../engine/tracks/track-ids.js';
import { Message } from '../../message/message.js';
import { route } from '../route.js';
import { messageView } from '../views/message-json.js';
import { pageQuery } from './message-queries.js';

const role = 'management';
const pendingQuery = pageQuery(/^\d+-\d+$/);
const cancelShape = z.object({ message_id: shortText.pipe(z.string().min(1)) });

const STATES = { [Role.delayed]: 'delayed', [Role.retrying]: 'retrying', [Role.held]: 'held' } as const;

interface Names {
  name: string;
  group?: string;
}

const OWNERS = {
  'queues/:vhost/:name': (session: Session, { name }: Names): PendingOwner => session.queueToRead(name),
  'queues/:vhost/:name/groups/:group': (session: Session, { name, group = '' }: Names): PendingOwner =>
    groupOf(streamOf(session.queueToRead(name)), group),
  'exchanges/:vhost/:name'(session: Session, { name }: Names): PendingOwner {
    session.access.require('read', 'exchange', name);
    const { delayQueue } = session.exchange(name);
    if (!delayQueue)
      throw preconditionFailed(`${session.describe('exchange', name)} does not delay messages`);
    return delayQueue;
  },
};

export const pendingRoutes = (Object.keys(OWNERS) as (keyof typeof OWNERS)[]).flatMap((owner) => [
  route(
    `GET /api/${owner}/pending`,
    { role, summary: 'Read delayed, retrying and held messages, in due order', query: pendingQuery },
    ({ broker, caller, params, query }) => {
      const session = broker.connections.visit(caller.user, caller.vhost(params.vhost));
      return session.vhost.whileRunning(page(session, OWNERS[owner](session, params), query));
    },
  ),

  route(
    `POST /api/${owner}/cancel`,
    { role, summary: 'Drop the delayed and retrying messages with a message id', body: cancelShape },
    ({ caller, params, body }) =>
      caller.inVhost(params.vhost, async (session) => {
        let cancelled = 0;
        for (const timetable of OWNERS[owner](session, params).timetables)
          cancelled += await session.vhost.whileRunning(timetable.cancel(body.message_id));
        return { cancelled };
      }),
  ),
]);

async function page({ vhost }: Session, owner: PendingOwner, query: z.output<typeof pendingQuery>) {
  const [due = 0, order = 0] = query.after?.split('-').map(Number) ?? [];
  const rows = await listPending(vhost, owner, { due, order }, query.count + 1);
  const items: object[] = [];
  let bytes = 0;
  for (const [index, { track, position, due }] of rows.entries()) {
    if (index === query.count || bytes > MOST_BYTES_READ) {
      const last = rows[index - 1];
      return { items, next: `${last?.due}-${last?.order}` };
    }
    if (!track.isReady(position)) continue;
    const content = withoutBlindCopies(Message.from(track.content(position)), vhost.editor);
    const state = STATES[roleOf(track) as keyof typeof STATES];
    const isRetry = state === 'retrying';
    bytes += content.size;
    items.push({
      ...messageView(content, isRetry, query),
      state,
      due_at: state === 'held' ? null : vhost.context.clock.dateOf(due),
      delivery_count: isRetry ? returnsIn(track.returns(position)) : 0,
    });
  }
  return { items, next: null };
}
