import type { Vhost } from '../../broker/vhost.js';
import { MOST_BYTES_READ } from '../../engine/port/inspection.js';
import type { Queue } from '../../engine/port/queue.js';
import { connectionsOf } from '../caller.js';
import { route } from '../route.js';
import { channelName } from '../views/client-views.js';
import { messageView } from '../views/message-json.js';
import { pageQuery } from './message-queries.js';

export const unackedRoutes = [
  route(
    'GET /api/queues/:vhost/:name/unacked',
    { role: 'management', summary: 'Read the messages that are out with clients', query: pageQuery(/^\d+$/) },
    ({ caller, params, query }) => {
      const session = caller.session(params.vhost);
      const queue = session.queueToRead(params.name);
      const items: object[] = [];
      let [index, bytes] = [0, 0];
      for (const { ref, consumer, connected, channel } of deliveriesOf(session.vhost, queue)) {
        if (index++ < Number(query.after ?? 0)) continue;
        if (items.length === query.count || bytes > MOST_BYTES_READ) return { items, next: `${index - 1}` };
        const { content, enqueuedAt } = queue.readDelivered(ref);
        bytes += content.size;
        items.push({
          ...messageView(content, false, query),
          redelivered: undefined,
          enqueued_at: session.engine.clock.dateOf(enqueuedAt),
          channel: channelName(connected, channel),
          consumer_tag: consumer?.tag ?? null,
        });
      }
      return { items, next: null };
    },
  ),
];

function* deliveriesOf(vhost: Vhost, queue: Queue) {
  for (const connected of connectionsOf([vhost])) {
    for (const channel of connected.client.channels.values()) {
      for (const { ref, consumer } of channel.unsettled())
        if (queue.owns(ref)) yield { ref, consumer, connected, channel };
    }
  }
}
