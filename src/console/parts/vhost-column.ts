import { useScope } from '../state/place.js';
import { useViewer } from '../state/viewer.js';
import type { Column } from './table.js';

/** A vhost column, shown only if the rows can be from more than one vhost. */
export function useVhostColumn<Row extends { vhost: string }>(): Column<Row> | false {
  const [scope, { vhosts }] = [useScope(), useViewer()];
  return (
    !scope &&
    vhosts.length > 1 && { title: 'Vhost', sort: 'vhost', cell: ({ vhost }) => vhost, isMinor: true }
  );
}
