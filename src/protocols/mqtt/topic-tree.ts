import { hidesSystemTopics } from './topics.js';

class TreeNode {
  children: Map<string, TreeNode> | undefined = undefined;
  value: number | undefined = undefined;
}

/** A number for each routing key, found by the filters that match it. */
export class TopicTree {
  /** The number of nodes, by which its memory is estimated. */
  size = 0;
  private readonly root = new TreeNode();

  get(key: string): number | undefined {
    return this.pathTo(key.split('.')).at(-1)?.value;
  }

  set(key: string, value: number): void {
    let node = this.root;
    for (const word of key.split('.')) {
      node.children ??= new Map();
      if (!node.children.has(word)) this.size++;
      const child = node.children.get(word) ?? new TreeNode();
      node.children.set(word, child);
      node = child;
    }
    node.value = value;
  }

  delete(key: string): void {
    const words = key.split('.');
    const path = this.pathTo(words);
    const last = path.at(-1);
    if (last) last.value = undefined;
    for (let depth = path.length - 1; depth > 0 && isBare(path[depth] as TreeNode); depth--) {
      path[depth - 1]?.children?.delete(words[depth - 1] as string);
      this.size--;
    }
  }

  /** Drops the keys whose values are not wanted. */
  retain(isWanted: (value: number) => boolean, node = this.root): void {
    if (node.value !== undefined && !isWanted(node.value)) node.value = undefined;
    for (const [word, child] of node.children ?? []) {
      this.retain(isWanted, child);
      if (isBare(child) && node.children?.delete(word)) this.size--;
    }
  }

  /**
   * Yields the value of each key that matches, and undefined for each node that has none, so that the caller
   * can pause a long search. The tree may change meanwhile.
   */
  *matching(filterKey: string): Generator<number | undefined> {
    const words = filterKey.split('.');
    const isHidden = (word: string, depth: number) =>
      depth === 0 && word.startsWith('$') && hidesSystemTopics(filterKey);
    const stack: { depth: number; nodes: Iterator<[string, TreeNode]> }[] = [
      { depth: 0, nodes: new Map([['', this.root]]).entries() },
    ];
    for (let top = stack.at(-1); top; top = stack.at(-1)) {
      const [name, node] = top.nodes.next().value ?? [];
      if (!node) stack.pop();
      if (!node || isHidden(name as string, top.depth - 1)) continue;
      const word = words[top.depth] ?? (words.at(-1) === '#' ? '#' : undefined);
      yield word === undefined || word === '#' ? node.value : undefined;
      if (word === undefined || !node.children) continue;
      const child = node.children.get(word);
      const nodes =
        word === '#' || word === '*' ? node.children.entries() : new Map(child && [[word, child]]).entries();
      stack.push({ depth: top.depth + 1, nodes });
    }
  }

  /** The nodes from the root to the key, or none if the key is not there. */
  private pathTo(words: string[]): TreeNode[] {
    const path = [this.root];
    for (const word of words) {
      const child = path.at(-1)?.children?.get(word);
      if (!child) return [];
      path.push(child);
    }
    return path;
  }
}

function isBare({ value, children }: TreeNode): boolean {
  return value === undefined && !children?.size;
}
