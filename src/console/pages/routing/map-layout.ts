import dagre from '@dagrejs/dagre';
import { printable } from '../../../display/printable.js';
import type { MapEdge, RoutingMap } from '../../api/shapes.js';

export const NODE = { width: 176, height: 46 };
export const LABEL = { characterWidth: 6.6, height: 14, longest: 26 };
const WAYS = { binding: '', alternate: 'no match', dead_letter: 'dead letters', parking: 'parked' };

export interface Point {
  x: number;
  y: number;
}

export interface Layout {
  width: number;
  height: number;
  /** Centres, in the order of the map's nodes and edges. */
  nodes: Point[];
  edges: { path: string; label: Point }[];
}

export function shortened(text: string, length: number): string {
  const characters = [...printable(text)];
  return characters.length > length ? `${characters.slice(0, length - 1).join('')}…` : characters.join('');
}

/** A line for each of the first few keys. */
export function labelOf({ how, labels, count }: MapEdge, length = LABEL.longest): string[] {
  const more = labels.length > 0 && count > labels.length ? `and ${count - labels.length} more` : '';
  return [WAYS[how], ...labels, more].filter(Boolean).map((line) => shortened(line, length));
}

/** From left to right, as messages flow. */
export function layOut({ nodes, edges }: RoutingMap): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({ rankdir: 'LR', nodesep: 16, edgesep: 2, ranksep: 64, marginx: 8, marginy: 12 });
  // By number, since the library keeps names as the keys of plain objects.
  const numberOf = (id: string) => `${nodes.findIndex((node) => node.id === id)}`;
  const refs = edges.map((edge, index) => ({
    v: numberOf(edge.from),
    w: numberOf(edge.to),
    name: `${index}`,
  }));
  for (const { id } of nodes) graph.setNode(numberOf(id), { ...NODE });
  edges.forEach((edge, index) => {
    const lines = labelOf(edge);
    const width = Math.max(1, ...lines.map(({ length }) => length)) * LABEL.characterWidth;
    // The text stands above the line, which goes through the middle of this box.
    const height = Math.max(lines.length, 1) * LABEL.height * 2;
    graph.setEdge(refs[index] as (typeof refs)[number], { width, height, labelpos: 'c' });
  });
  dagre.layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  return {
    width,
    height,
    nodes: nodes.map(({ id }) => graph.node(numberOf(id))),
    edges: refs.map((ref) => {
      const { points, x, y, width = 0 } = graph.edge(ref);
      const [from, to] = [graph.node(ref.v), graph.node(ref.w)];
      const way = Math.sign(to.x - from.x);
      if (way === 0) return { path: loopUnder(from, y), label: { x, y } };
      const between = (points as Point[])
        .slice(1, -1)
        .flatMap((point) =>
          point.x === x ? [-way, way].map((side) => ({ x: x + (side * width) / 2, y })) : point,
        );
      const [start, end] = [sideOf(from, way), sideOf(to, -way)];
      return { path: curveThrough([start, ...between, end]), label: { x, y } };
    }),
  };
}

function sideOf({ x, y }: Point, side: number): Point {
  return { x: x + (side * NODE.width) / 2, y };
}

/** Draws an edge from a box to itself. The layout library leaves room for it, but its points miss the box. */
function loopUnder({ x, y }: Point, lowest: number): string {
  const [edge, reach] = [y + NODE.height / 2, NODE.width / 2 - NODE.height / 2];
  return `M${x + reach},${edge} V${lowest} H${x - reach} V${edge}`;
}

function curveThrough([first, ...rest]: Point[]): string {
  let from = first as Point;
  const steps = rest.map((to) => {
    const middle = (from.x + to.x) / 2;
    const step = `C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
    from = to;
    return step;
  });
  return `M${first?.x},${first?.y} ${steps.join(' ')}`;
}
