import type { Vhost } from '../../broker/vhost.js';
import { groupView } from '../views/stream-views.js';
import { type Exposition, labels, type Sample } from './exposition.js';

type GroupView = ReturnType<typeof groupView>;

/** The name after `leveret_stream_group_`, the help, and the figure. */
const GROUP_METRICS: [string, string, (group: GroupView) => number][] = [
  ['members', 'Consumers in the group', ({ members }) => members.length],
  ['retrying', 'Messages that wait for a retry', ({ retrying }) => retrying],
  ['held', 'Messages that wait for room in the parking queue', ({ held }) => held],
  ['skipped_total', 'Messages rejected without requeue', ({ skipped }) => skipped],
  ['parked_total', 'Messages parked after their last retry', ({ parked }) => parked],
  ['missed_total', 'Messages that retention dropped before the group had them', ({ missed }) => missed],
];

const POSITION_METRICS = {
  position: 'The first offset that is not settled',
  lag: 'Messages from the position on',
} as const;

export function addStreamGroups(out: Exposition, vhosts: readonly Vhost[]): void {
  const groups = vhosts.flatMap((vhost) =>
    [...vhost.topology.queues.values()].flatMap((queue) =>
      Array.from(queue.kind === 'stream' ? queue.groups : [], ([group, each]) => ({
        named: { vhost: vhost.name, queue: queue.name, group },
        view: groupView(group, each),
      })),
    ),
  );
  for (const [name, help, measure] of GROUP_METRICS)
    out.add(
      `leveret_stream_group_${name}`,
      help,
      groups.map(({ named, view }) => [labels(named), measure(view)]),
    );
  for (const name of ['position', 'lag'] as const) {
    const samples = groups.flatMap(({ named, view }) =>
      view.positions.map(
        (each): Sample => [labels({ ...named, partition: `${each.partition}` }), each[name]],
      ),
    );
    out.add(`leveret_stream_group_${name}`, POSITION_METRICS[name], samples);
  }
}
