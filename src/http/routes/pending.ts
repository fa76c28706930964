// Messages that wait for their time: delayed in a queue or an exchange, or between the retries of a queue or a stream's group.

import { z } from 'zod';
import { preconditionFailed } from '../../base/errors.js';
import type { Session } from '../../broker/sessions/session.js';
import { groupToRead } from '../../broker/sessions/stream-operations.js';
import { shortText } from '../../definitions/shapes.js';
import type { PendingMessages } from '../../engine/port/inspection.js';
import { route } from '../route.js';
import { messageView } from '../views/message-json.js';
import { pageQuery } from './message-queries.js';

const role = 'management';
const pendingQuery = pageQuery(/^\d+-\d+$/);
const cancelShape = z.object({ message_id: shortText.pipe(z.string().min(1)) });

interface Names {
  name: string;
  group?: string;
}

const OWNERS = {
  'queues/:vhost/:name': (session: Session, { name }: Names): PendingMessages => session.queueToRead(name),
  'queues/:vhost/:name/groups/:group': (session: Session, { name, group = '' }: Names): PendingMessages =>
    groupToRead(session, name, group),
  'exchanges/:vhost/:name'(session: Session, { name }: Names): PendingMessages {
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
    ({ caller, params, query }) => {
      const session = caller.session(params.vhost);
      return session.engine.whileRunning(page(session, OWNERS[owner](session, params), query));
    },
  ),

  route(
    `POST /api/${owner}/cancel`,
    { role, summary: 'Drop the delayed and retrying messages with a message id', body: cancelShape },
    ({ caller, params, body }) =>
      caller.inVhost(params.vhost, async (session) => {
        const cancelling = OWNERS[owner](session, params).cancelPending(body.message_id);
        return { cancelled: await session.engine.whileRunning(cancelling) };
      }),
  ),
]);

async function page({ vhost }: Session, owner: PendingMessages, query: z.output<typeof pendingQuery>) {
  const [due = 0, order = 0] = query.after?.split('-').map(Number) ?? [];
  const { messages, next } = await owner.listPending({ due, order }, query.count);
  const items = messages.map(({ content, state, due, deliveryCount }) => ({
    ...messageView(content, state === 'retrying', query),
    state,
    due_at: state === 'held' ? null : vhost.engine.clock.dateOf(due),
    delivery_count: deliveryCount,
  }));
  return { items, next: next ? `${next.due}-${next.order}` : null };
}
