import { useMemo } from 'preact/hooks';
import { counted, plain } from '../../../display/format.js';
import { printable } from '../../../display/printable.js';
import type { MapNode, RouteTrial, RoutingMap } from '../../api/shapes.js';
import { exchangeInPath } from '../../parts/text.js';
import { linkTo } from '../../state/place.js';
import { LABEL, labelOf, layOut, NODE, type Point, shortened } from './map-layout.js';

/** It shrinks this far to fit, and then scrolls. */
const SMALLEST_SCALE = 0.72;

interface Props {
  vhost: string;
  map: RoutingMap;
  /** The path of this routing test is highlighted, and the rest is dimmed. */
  trial?: RouteTrial;
}

export function MapDrawing({ vhost, map, trial }: Props) {
  const shape = JSON.stringify([map.nodes.map(({ id }) => id), map.edges]);
  const { width, height, nodes, edges } = useMemo(() => layOut(map), [shape]);
  const steps = new Map(trial?.steps.map(({ from, to }) => [from, new Set(to)]));
  const reached = new Set(trial?.steps.flatMap(({ from, to }) => [from, ...to]));
  const lightOf = (isLit: boolean | undefined) => (trial ? (isLit ? 'lit' : 'dim') : '');
  return (
    <div class="scroller map">
      <svg
        viewBox={`0 0 ${width} ${height}`}
        style={{ maxWidth: `${width}px`, minWidth: `${width * SMALLEST_SCALE}px` }}
        aria-label="Exchanges, queues and the ways between them"
      >
        <marker
          id="arrow"
          viewBox="0 0 8 8"
          refX="7"
          refY="4"
          markerWidth="8"
          markerHeight="8"
          markerUnits="userSpaceOnUse"
          orient="auto"
        >
          <path d="M0,0 L8,4 L0,8 z" />
        </marker>
        {map.edges.map((edge, index) => (
          <g
            key={edge.from + edge.to + edge.how}
            class={`edge ${edge.how} ${lightOf(steps.get(edge.from)?.has(edge.to))}`}
          >
            <title>{labelOf(edge, 255).join('\n')}</title>
            <path d={edges[index]?.path} marker-end="url(#arrow)" />
            {labelOf(edge).map((line, row, { length }) => (
              <text
                key={line}
                x={edges[index]?.label.x}
                y={(edges[index]?.label.y ?? 0) - (length - row - 0.4) * LABEL.height}
              >
                {line}
              </text>
            ))}
          </g>
        ))}
        {map.nodes.map((node, index) => (
          <Box
            key={node.id}
            vhost={vhost}
            node={node}
            centre={nodes[index] as Point}
            light={lightOf(reached.has(node.id))}
          />
        ))}
      </svg>
    </div>
  );
}

function Box({ vhost, node, centre, light }: { vhost: string; node: MapNode; centre: Point; light: string }) {
  const { kind, missing, concerns = [] } = node;
  const name = exchangeInPath(node.name);
  const look = missing ? 'missing' : concerns.length > 0 ? 'concerning' : '';
  return (
    <a href={missing ? undefined : linkTo([`${kind}s`, vhost, name])} class={`node ${kind} ${look} ${light}`}>
      <title>{printable(`${name}: ${[summaryOf(node), ...concerns].join(', ').replaceAll('_', ' ')}`)}</title>
      <g transform={`translate(${centre.x - NODE.width / 2} ${centre.y - NODE.height / 2})`}>
        <rect {...NODE} rx={kind === 'exchange' ? NODE.height / 2 : 5} />
        <text x={NODE.width / 2} y={16} class="name">
          {shortened(name, 24)}
        </text>
        <text x={NODE.width / 2} y={32}>
          {shortened(summaryOf(node), 32)}
        </text>
      </g>
    </a>
  );
}

function summaryOf({ kind, type, missing, messages, consumers = 0 }: MapNode): string {
  if (missing) return `no such ${kind} yet`;
  if (kind === 'exchange') return `${type} exchange`;
  return `${plain(messages)} ${type === 'stream' ? 'kept' : 'queued'}, ${counted(consumers, 'consumer')}`;
}
