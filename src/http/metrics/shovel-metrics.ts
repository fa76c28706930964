import type { Vhost } from '../../broker/vhost.js';
import type { Shovels } from '../../shovels/shovels.js';
import { parkedCount, type ShovelStatus } from '../../shovels/status.js';
import { shovelsOf } from '../views/shovel-views.js';
import { type Exposition, labels, type MetricTable } from './exposition.js';

const SHOVEL_METRICS: MetricTable<ShovelStatus & { parked: number }> = {
  up: ['Whether both ends are connected', ({ state }) => Number(state === 'running')],
  blocked: ['Whether the destination refuses or holds messages', ({ isBlocked }) => Number(isBlocked)],
  messages_forwarded_total: ['Messages that the destination has confirmed', ({ forwarded }) => forwarded],
  messages_pending: ['Messages taken from the source and not yet confirmed', ({ pending }) => pending],
  messages_parked: ['Messages that the destination would not take', ({ parked }) => parked],
  failures_total: ['Connections lost, and attempts that failed', ({ failures }) => failures],
};

export function addShovels(out: Exposition, vhosts: readonly Vhost[], shovels: Shovels): void {
  const all = vhosts.flatMap((vhost) =>
    shovelsOf(vhost).map(({ name }) => {
      const status = { ...shovels.statusOf(vhost, name), parked: parkedCount(vhost, name) };
      return [labels({ vhost: vhost.name, shovel: name }), status] as const;
    }),
  );
  out.addTable('leveret_shovel_', SHOVEL_METRICS, all);
}
