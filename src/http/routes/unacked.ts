import type { Vhost } from '../../broker/vhost.js';
import type { Queue } from '../../engine/queue/message-queue.js';
import { withPosition } from '../../engine/stream/position-headers.js';
import { MOST_BYTES_READ } from '../../engine/tracks/browse.js';
import { Role, roleOf, sideNumberOf } from '../../engine/tracks/track-ids.js';
import { connectionsOf } from '../caller.js';
import { route } from '../route.js';
import { channelName } from '../views/client-views.js';
import { messageView } from '../views/message-json.js';
import { pageQuery } from './message-queries.js';

export const unackedRoutes = [
  route(
    'GET /api/queues/:vhost/:name/unacked',
    { role: 'management', summary: 'Read the messages that are out with clients', query: pageQuery(/^\d+$/) },
    ({ broker, caller, params, query }) => {
      const session = broker.connections.visit(caller.user, caller.vhost(params.vhost));
      const queue = session.queueToRead(params.name);
      const items: object[] = [];
      let [index, bytes] = [0, 0];
      for (const { track, position, consumer, connected, channel } of deliveriesOf(session.vhost, queue)) {
        if (index++ < Number(query.after ?? 0)) continue;
        if (items.length === query.count || bytes > MOST_BYTES_READ) return { items, next: `${index - 1}` };
        const stored = track.content(position);
        const content =
          roleOf(track) === Role.partition
            ? withPosition(session.vhost.editor, stored, sideNumberOf(track), position)
            : stored;
        bytes += content.size;
        items.push({
          ...messageView(content, false, query),
          redelivered: undefined,
          enqueued_at: session.vhost.context.clock.dateOf(track.enqueuedAt(position)),
          channel: channelName(connected, channel),
          consumer_tag: consumer?.tag ?? null,
        });
      }
      return { items, next: null };
    },
  ),
];

function* deliveriesOf(vhost: Vhost, queue: Queue) {
  const cursors = [...(queue.stream?.groups.values() ?? [])].flatMap((group) => group.cursors);
  const tracks = new Set([...queue.ready.tracks, ...cursors.flatMap(({ copies }) => copies ?? [])]);
  for (const connected of connectionsOf([vhost])) {
    for (const channel of connected.client.channels.values()) {
      for (const { track, position, consumer } of channel.unsettled()) {
        // Retention may have dropped what a stream's reader still has.
        if (tracks.has(track) && (roleOf(track) !== Role.partition || track.isReady(position)))
          yield { track, position, consumer, connected, channel };
      }
    }
  }
}
