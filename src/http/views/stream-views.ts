import type { ReaderGroup } from '../../engine/stream/reader-group.js';
import type { Stream } from '../../engine/stream/stream.js';

export function partitionViews({ partitions }: Stream): object[] {
  return partitions.map(({ number, first, end, track }) => ({
    partition: number,
    first_offset: first,
    next_offset: end,
    messages: track.readyCount,
    stored_bytes: track.storedBytes,
  }));
}

export function groupView(group: ReaderGroup, hasPositions = true) {
  const { name, cursors, reading, retries } = group;
  group.noteGaps();
  const members = Array.from(group.members, (member) => {
    const { consumer, connection, channel, user } = member.consumer.identify?.() ?? {};
    const partitions = cursors.filter(({ owner }) => reading?.isShared || owner === member);
    return {
      consumer_tag: consumer,
      connection,
      channel,
      user,
      partitions: partitions.map(({ partition }) => partition.number),
    };
  });
  return {
    name,
    mode: members.length === 0 ? null : reading?.isShared ? 'shared' : 'ordered',
    members,
    lag: cursors.reduce((sum, { lag }) => sum + lag, retries?.redrivenCount ?? 0),
    unacknowledged: cursors.reduce((sum, { outCount }) => sum + outCount, 0),
    retrying: retries?.timetable.buckets.count ?? 0,
    held: group.heldLetters?.count ?? 0,
    ...group.counts,
    positions: (hasPositions ? cursors : []).map(({ partition, position, lag, owner }) => ({
      partition: partition.number,
      position,
      lag,
      consumer_tag: owner?.consumer.identify?.().consumer ?? null,
    })),
  };
}
