/** Moves the first entry to the end, so that who is served first changes each time room comes free. */
export function rotate<Key, Value>(map: Map<Key, Value>): void {
  const first = map.size > 1 ? map.entries().next().value : undefined;
  if (!first) return;
  map.delete(first[0]);
  map.set(...first);
}
