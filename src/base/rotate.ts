/** Moves the first entry to the end, so that consumers or channels take turns at being resumed first. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  const first = map.size > 1 ? map.entries().next().value : undefined;
  if (!first) return;
  map.delete(first[0]);
  map.set(...first);
}
