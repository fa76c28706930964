import type { ComponentChildren } from 'preact';
import { type ClusterAlarms, ETCD_AWAY, ETCD_REFUSES } from '../../../display/cluster.js';
import { Note } from '../../parts/layout.js';
import { Text, type Tone } from '../../parts/text.js';
import { linkTo } from '../../state/place.js';
import { useRole } from '../../state/viewer.js';

const MOST_NAMED = 10;

export function hasAlarm(alarms: ClusterAlarms): boolean {
  return (
    alarms.etcd_unreachable ||
    alarms.etcd_refuses_writes ||
    alarms.nodes_down.length + alarms.vhosts_short_of_copies.length > 0
  );
}

export function ClusterAlarmNotes({ alarms, leaderless }: { alarms: ClusterAlarms; leaderless: string[] }) {
  const short = alarms.vhosts_short_of_copies.filter((name) => !leaderless.includes(name));
  return (
    <>
      {alarms.etcd_unreachable && (
        <Note tone="bad">
          <strong>{ETCD_AWAY}</strong> Each vhost goes on while all its copies answer.
        </Note>
      )}
      {alarms.etcd_refuses_writes && (
        <Note tone="bad">
          <strong>{ETCD_REFUSES}</strong> A vhost's publishers are blocked as soon as one of its copies fails.
          Check etcd's free space, and the rights of the login.
        </Note>
      )}
      <Alarm tone="bad" what="Without a leader" names={leaderless}>
        Clients cannot connect there, and the figures below leave out what is in there.
      </Alarm>
      <Alarm tone="bad" what="Nodes down" names={alarms.nodes_down}>
        Start each again, or remove it so that its copies are made elsewhere.
      </Alarm>
      <Alarm tone="warn" what="Short of copies" names={short}>
        Publishers are blocked where fewer than the minimum are in sync.
      </Alarm>
    </>
  );
}

function Alarm(props: { tone: Tone; what: string; names: string[]; children: ComponentChildren }) {
  const { tone, what, names, children } = props;
  const maySeeMore = useRole('monitoring');
  if (names.length === 0) return null;
  const rest = names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : '';
  return (
    <Note tone={tone}>
      <strong>
        {what}: <Text of={names.slice(0, MOST_NAMED).join(', ') + rest} />.
      </strong>{' '}
      {children} {maySeeMore && <a href={linkTo(['cluster'])}>See the cluster</a>}
    </Note>
  );
}
