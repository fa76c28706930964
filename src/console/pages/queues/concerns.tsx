// Why a queue needs attention, and what to do about it.
import { counted, duration } from '../../../display/format.js';
import type { Concern, Queue, QueueDetail } from '../../api/shapes.js';
import { Note } from '../../parts/layout.js';
import { Badge, rateOf, type Tone } from '../../parts/text.js';

const CONCERNS: Record<Concern, [label: string, tone: Tone, explain: (queue: QueueDetail) => string]> = {
  paused: ['Paused', 'warn', () => 'Nothing is delivered until it is resumed. Publishing and expiry go on.'],
  held: [
    'Held dead letters',
    'bad',
    ({ messages_held: count }) =>
      `No queue takes ${counted(count, 'dead letter')}. They go on once its dead-letter exchange leads to a queue with room.`,
  ],
  full: [
    'Full',
    'bad',
    () =>
      'It is at its length limit, so new messages are refused or push old ones out. Settings has the limit.',
  ],
  dead_letters: [
    'Dead letters',
    'bad',
    () =>
      'Messages that failed elsewhere wait here. Each tells why under Messages. Once the cause is fixed, Redrive sends them back.',
  ],
  no_consumer: [
    'No consumer',
    'warn',
    () => 'Nothing takes its messages. Start its consumer, or if it is no longer used, delete it.',
  ],
  growing: [
    'Growing',
    'warn',
    ({ message_stats: stats }) =>
      `Messages come at ${rateOf(stats?.publish_details)} and are delivered at ${rateOf(stats?.deliver_get_details)}.`,
  ],
  old_head: [
    'Old head',
    'warn',
    ({ oldest_message_age: age }) => `Its oldest message has waited for ${duration(age ?? 0)}.`,
  ],
  idle_group: [
    'Idle group',
    'warn',
    () => 'A group has messages to read and nobody to read them. Start its consumers, or delete the group.',
  ],
  lagging_group: [
    'Group lags',
    'warn',
    () => 'A group is over a minute behind. Add members, up to one for each partition.',
  ],
};

export function Concerns({ of }: { of: readonly Concern[] }) {
  return (
    <span class="badges">
      {of.map((concern) => (
        <Badge key={concern} tone={CONCERNS[concern][1]}>
          {CONCERNS[concern][0]}
        </Badge>
      ))}
    </span>
  );
}

/** The view of a queue that shows most about its concerns. */
export function tabFor({ concerns }: Queue): string | undefined {
  return concerns.includes('dead_letters') ? 'messages' : undefined;
}

export function Diagnosis({ queue }: { queue: QueueDetail }) {
  if (queue.concerns.length === 0) return null;
  const isBehind = queue.concerns.includes('growing') || queue.concerns.includes('old_head');
  const cause = isBehind && !queue.paused && queue.consumers > 0 && causeOfBacklog(queue);
  return (
    <Note tone="warn">
      {queue.concerns.map((concern) => (
        <p key={concern}>
          <strong>{CONCERNS[concern][0]}.</strong> {CONCERNS[concern][2](queue)}
        </p>
      ))}
      {cause && (
        <p>
          <strong>Why.</strong> {cause}
        </p>
      )}
    </Note>
  );
}

function causeOfBacklog({
  consumer_details: all,
  message_stats: stats,
  messages_unacknowledged: unacked,
  settings,
}: QueueDetail): string {
  const rate = (name: 'ack' | 'redeliver' | 'deliver_get') => stats?.[`${name}_details`].rate ?? 0;
  const active = all.filter(({ active }) => active);
  const isAtLimit = active.every(
    ({ prefetch_count: limit, messages_unacknowledged: count }) => limit > 0 && count >= limit,
  );
  if (rate('redeliver') > rate('deliver_get') / 2)
    return 'Most deliveries are repeats: consumers keep giving messages back. Look for one that always fails, and set x-retry-delays so that it is parked.';
  if (unacked > 0 && rate('ack') + rate('deliver_get') === 0)
    return `Its consumers hold ${counted(unacked, 'message')} and settle none, so they may be stuck. Unacked shows what they hold; closing their connections gives it back.`;
  if (isAtLimit && active.length < all.length)
    return 'Its one active consumer is at its prefetch limit, and the others only stand by. Make that one faster.';
  if (isAtLimit)
    return 'Every consumer is at its prefetch limit, so the consumers are the bottleneck. Add some, or raise the prefetch if they wait on the network.';
  if (settings.some(({ name, applied }) => name === 'x-group-header' && applied))
    return 'It gives each group one message at a time, so a few busy groups can hold it up while consumers have room.';
  return 'Its consumers have room in their prefetch, so they are slow to read from their connections, or share a limit with their channel.';
}
