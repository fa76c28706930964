import { bytes, counted } from '../../../display/format.js';
import type { BrokerNode, Overview } from '../../api/shapes.js';
import { Card, Facts, Note } from '../../parts/layout.js';
import { Text } from '../../parts/text.js';
import { linkTo } from '../../state/place.js';
import { ClusterAlarmNotes, hasAlarm } from '../cluster/alarms.js';

/** Each alarm with what to do about it, or the word that there is none. */
export function Health({
  overview: { alarms },
  concerningCount,
}: {
  overview: Overview;
  concerningCount?: number;
}) {
  const { disk, stopped_vhosts: stopped, full_vhosts: full, blocked_connections: blocked, cluster } = alarms;
  if (!disk && !(cluster && hasAlarm(cluster)) && stopped.length + full.length + blocked === 0)
    return (
      <Note tone="good">
        <strong>The broker is healthy.</strong> No alarm is on, and no publisher is blocked.
        {concerningCount
          ? ` ${counted(concerningCount, 'queue')} below ${concerningCount === 1 ? 'needs' : 'need'} a look.`
          : ''}
      </Note>
    );
  return (
    <>
      {disk && (
        <Note tone="bad">
          <strong>The disk is nearly full, so all publishers are blocked.</strong> Free some space, or drain
          or purge the{' '}
          <a href={linkTo(['queues'], { sort: 'message_bytes', order: 'down' })}>largest queues</a>.
          Publishing then goes on by itself.
        </Note>
      )}
      {cluster && <ClusterAlarmNotes alarms={cluster} leaderless={stopped} />}
      {!cluster && stopped.length > 0 && (
        <Note tone="bad">
          <strong>
            Stopped after a storage failure: <Text of={stopped.join(', ')} />.
          </strong>{' '}
          The log has the cause. The broker keeps trying; if the data is damaged, stop it and run{' '}
          <code>leveret check</code>.
        </Note>
      )}
      {full.length > 0 && (
        <Note tone="warn">
          <strong>
            At the limit of stored bytes: <Text of={full.join(', ')} />.
          </strong>{' '}
          Publishers there are blocked until messages are consumed, or the{' '}
          <a href={linkTo(['vhosts'])}>limit</a> is raised.
        </Note>
      )}
      {blocked > 0 && (
        <Note tone="warn">
          <strong>{counted(blocked, 'publishing connection')} blocked</strong> by the disk alarm
          {cluster && ', too few copies'} or a vhost's limit. See{' '}
          <a href={linkTo(['connections'], { sort: 'state' })}>which</a>.
        </Note>
      )}
    </>
  );
}

export function Resources({
  node,
  listeners,
  isOfCluster,
}: {
  node: BrokerNode;
  isOfCluster: boolean;
  listeners: Overview['listeners'];
}) {
  const { memory_budget: budget, memory_budget_used: used, disk_free: free, disk_free_limit: least } = node;
  const memory = (
    <>
      <progress max={budget} value={used} aria-label="Use of the memory budget" />
      {bytes(used)} of {bytes(budget)}. Past that, they move to disk.
    </>
  );
  const facts = {
    'Messages in memory': memory,
    'The whole process': bytes(node.mem_used),
    'Free disk':
      free !== null &&
      `${bytes(free)}. ${least > 0 ? `Publishers are blocked below ${bytes(least)}.` : 'No limit is set.'}`,
    'Listens for': listeners?.map(({ protocol, port }) => `${protocol} on ${port}`).join(', '),
  };
  return (
    <Card title={isOfCluster ? `Memory and disk of ${node.name}` : 'Memory and disk'}>
      <Facts of={facts} />
    </Card>
  );
}
