import { lossByPromoting, type NodeReport, type VhostReport } from '../../../display/cluster.js';
import { counted, quoted } from '../../../display/format.js';
import { path, request } from '../../api/client.js';
import type { Action } from '../../forms/action.js';

export const rebalance: Action = {
  label: 'Rebalance',
  title: 'Even out copies and leaders?',
  explain: 'The clients of a vhost that changes its leader have to reconnect. Its messages move with it.',
  async run() {
    const { moving } = await request<{ moving: string[] }>('POST', 'cluster/rebalance');
    return moving.length > 0 ? `Moving ${counted(moving.length, 'vhost')}.` : 'Nothing needs to move.';
  },
};

export function nodeActions({ name, state }: NodeReport): (Action | false)[] {
  const ask = (action: string, outcome: string) => () =>
    request('POST', path`cluster/nodes/${name}/${action}`).then(() => outcome);
  return [
    state === 'active' && {
      label: 'Drain',
      title: `Drain ${name}?`,
      explain:
        'It hands over the vhosts that it leads, and keeps its copies. Their clients have to reconnect. The messages move with the vhosts.',
      run: ask('drain', `Draining ${name}.`),
    },
    state !== 'active' && {
      label: 'Resume',
      title: `Resume ${name}?`,
      explain: 'It may lead again. Rebalance to give it vhosts at once.',
      run: ask('resume', `Resumed ${name}.`),
    },
    state !== 'removed' && {
      label: 'Remove',
      title: `Remove ${name}?`,
      loses: 'Its copies are deleted once other nodes have them. Keep it running until it has none.',
      run: ask('remove', `Removing ${name}.`),
    },
  ];
}

/** One for each running node that may have a copy, while the vhost has no leader. */
export function promote(vhost: VhostReport, nodes: readonly NodeReport[]): Action[] {
  const withCopies = [...vhost.replicas, ...vhost.in_sync];
  return nodes
    .filter(({ name, running }) => !vhost.leader && running && withCopies.includes(name))
    .map(({ name: node }) => ({
      label: `Promote ${node}`,
      title: `Let ${node} lead ${quoted(vhost.name)}?`,
      explain: 'Do this only if every in-sync copy is gone for good.',
      loses: lossByPromoting(vhost, node),
      run: () =>
        request('POST', path`cluster/vhosts/${vhost.name}/promote`, { node }).then(() => `Promoted ${node}.`),
    }));
}
