import { bytes, counted, plain, quoted } from '../../../display/format.js';
import { path, request } from '../../api/client.js';
import type { Group, Partition, QueueDetail } from '../../api/shapes.js';
import { useLive } from '../../api/use-live.js';
import { type Action, Actions } from '../../forms/action.js';
import { Card } from '../../parts/layout.js';
import { Loaded } from '../../parts/loaded.js';
import { numeric, WholeTable } from '../../parts/table.js';
import { Badge, Text } from '../../parts/text.js';
import { changeQuery, usePlace } from '../../state/place.js';
import { PendingMessages, PLACE_FORMS } from '../messages/browsers.js';
import { queuePath } from './actions.js';

export function Groups({ stream }: { stream: QueueDetail }) {
  const live = useLive<Group[]>(`${queuePath(stream)}/groups`, { positions: false });
  const chosenName = usePlace().query.group;
  const chosen = live.data?.find(({ name }) => name === chosenName);
  const name = (group: Group) => (
    <button
      type="button"
      class="link"
      aria-expanded={group === chosen}
      onClick={() => changeQuery({ group: group === chosen ? undefined : group.name, after: undefined })}
    >
      <Text of={group.name} />
    </button>
  );
  const actions = (group: Group) => {
    if (group.members.length + group.unacknowledged > 0)
      return <span class="aside">Stop its members to reset it</span>;
    return <Actions of={[reset(stream, group), remove(stream, group)]} />;
  };
  return (
    <>
      <Card title="Consumer groups">
        <Loaded live={live}>
          {(groups) => (
            <WholeTable<Group>
              rows={groups}
              keyOf={({ name }) => name}
              columns={[
                { title: 'Group', cell: name },
                {
                  title: 'Members',
                  cell: ({ members, mode }) =>
                    mode ? `${members.length}, ${mode}` : <Badge tone="warn">none</Badge>,
                },
                numeric('Lag', (group) => group.lag),
                ...(['unacknowledged', 'retrying', 'held', 'skipped', 'parked', 'missed'] as const).map(
                  (count) => numeric<Group>(TITLES[count], (group) => group[count], undefined, true),
                ),
                stream.permitted.read && { title: 'Actions', kind: 'actions', cell: actions },
              ]}
              empty="No group reads it. A consumer joins one with the argument x-consumer-group."
            />
          )}
        </Loaded>
      </Card>
      {chosen && <Positions source={groupPath(stream, chosen)} />}
      {chosen && stream.permitted.read && (
        <PendingMessages key={chosen.name} owner={groupPath(stream, chosen)} vhost={stream.vhost} />
      )}
    </>
  );
}

const TITLES = {
  unacknowledged: 'Unacked',
  retrying: 'Retrying',
  held: 'Held',
  skipped: 'Skipped',
  parked: 'Parked',
  missed: 'Lost to retention',
};

function Positions({ source }: { source: string }) {
  const group = useLive<Group>(source).data;
  if (!group) return null;
  return (
    <Card title="The group in each partition">
      <WholeTable<Group['positions'][number]>
        rows={group.positions}
        keyOf={({ partition }) => partition}
        columns={[
          { title: 'Partition', cell: (row) => row.partition },
          {
            title: 'Read by',
            cell: (row) => row.consumer_tag ?? (group.mode === 'shared' ? 'all members' : 'nobody'),
          },
          numeric('Position', (row) => row.position),
          numeric('Lag', (row) => row.lag),
        ]}
        empty="It has no positions yet."
      />
    </Card>
  );
}

export function Partitions({ stream }: { stream: QueueDetail }) {
  const live = useLive<Partition[]>(`${queuePath(stream)}/partitions`);
  return (
    <Card title="Partitions" actions={<Actions of={[stream.permitted.configure && addPartitions(stream)]} />}>
      <Loaded live={live}>
        {(partitions) => (
          <WholeTable<Partition>
            rows={partitions}
            keyOf={({ partition }) => partition}
            columns={[
              { title: 'Partition', cell: (row) => row.partition },
              numeric('First offset', (row) => row.first_offset),
              numeric('Next offset', (row) => row.next_offset),
              numeric('Size', (row) => bytes(row.stored_bytes)),
            ]}
            empty="It has no partitions yet."
          />
        )}
      </Loaded>
    </Card>
  );
}

function groupPath(stream: QueueDetail, group: Group): string {
  return queuePath(stream) + path`/groups/${group.name}`;
}

function reset(stream: QueueDetail, group: Group): Action {
  return {
    label: 'Reset',
    title: `Reset ${quoted(group.name)}?`,
    loses: `Its position is lost. It is ${counted(group.lag, 'message')} behind: going forward skips those for good, and going back repeats what it has done.`,
    fields: [
      { name: 'offset', label: 'Go on from', hint: PLACE_FORMS, isRequired: true },
      { name: 'partition', label: 'Only in partition', example: 'All', isShort: true },
    ],
    async run(answers) {
      await request('POST', `${groupPath(stream, group)}/reset`, {
        offset: answers.text('offset').trim(),
        partition: answers.number('partition'),
      });
      return `Reset ${quoted(group.name)}.`;
    },
  };
}

function remove(stream: QueueDetail, group: Group): Action {
  return {
    label: 'Delete',
    title: `Delete the group ${quoted(group.name)}?`,
    loses: `Its position, ${counted(group.lag, 'message')} behind the end, is lost, and so are the messages that it has yet to retry. Retention no longer waits for it, and a consumer with that name starts a new group.`,
    run: () => request('DELETE', groupPath(stream, group)).then(() => `Deleted ${quoted(group.name)}.`),
  };
}

function addPartitions(stream: QueueDetail): Action {
  return {
    label: 'Add partitions',
    title: `Add partitions to ${quoted(stream.name)}?`,
    loses:
      "This cannot be undone. Most keys go to another partition, so a key's new messages can be read before its old ones.",
    fields: [
      {
        name: 'count',
        label: 'New count',
        example: `More than ${plain(stream.partitions)}`,
        isRequired: true,
        isShort: true,
      },
    ],
    run: (answers) =>
      request('PUT', `${queuePath(stream)}/partitions`, { count: answers.number('count', 1) }).then(
        () => 'The stream has its new partitions.',
      ),
  };
}
