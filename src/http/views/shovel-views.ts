import type { Vhost } from '../../broker/vhost.js';
import type { ShovelRecord } from '../../broker/vhost-record.js';
import { parkingNameOf } from '../../definitions/shovel-parking.js';
import { mapUris, shovelFrom } from '../../definitions/shovel-shape.js';
import { shovelJson } from '../../definitions/to-json.js';
import type { Shovels } from '../../shovels/shovels.js';
import { parkedCount } from '../../shovels/status.js';
import { byName } from '../lists.js';

export type ShovelView = ReturnType<typeof shovelView>;

export function shovelsOf({ record }: Vhost): ShovelRecord[] {
  return record.shovels?.toSorted(byName) ?? [];
}

export function maskedShovelJson(shovel: ShovelRecord) {
  return shovelJson({ ...shovel, value: mapUris(shovel.value, ({ masked }) => masked) });
}

export function shovelView(shovels: Shovels, vhost: Vhost, { name, value, user }: ShovelRecord) {
  const { source, destination } = shovelFrom(value);
  const status = shovels.statusOf(vhost, name);
  return {
    name,
    vhost: vhost.name,
    node: vhost.nodeName,
    type: 'dynamic',
    user,
    state: status.state,
    blocked_status: status.isBlocked ? 'blocked' : 'running',
    reason: status.reason,
    timestamp: new Date(status.since).toISOString().slice(0, 19).replace('T', ' '),
    src_protocol: 'amqp091',
    src_uri: status.sourceUri ?? source.uris[0]?.bare,
    src_queue: source.queue,
    src_exchange: source.exchange,
    src_exchange_key: source.key,
    dest_protocol: 'amqp091',
    dest_uri: status.destinationUri ?? destination.uris[0]?.bare,
    dest_queue: destination.queue,
    dest_exchange: destination.exchange,
    dest_exchange_key: destination.key,
    forwarded: status.forwarded,
    pending: status.pending,
    parked: parkedCount(vhost, name),
    parking_queue: parkingNameOf(name),
    remaining: status.remaining,
    failures: status.failures,
  };
}
