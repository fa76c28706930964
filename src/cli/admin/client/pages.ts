import type { MessageView } from '../../../http/views/message-json.js';
import type { Api } from './api.js';
import { below, type Resource } from './resources.js';

const PAGE_SIZE = 500;

/** Reads up to `count` messages from a route that gives `{items, next}`. */
export async function* pages(
  api: Api,
  list: Resource,
  count: number,
  truncate = 0,
  from: Record<string, string | undefined> = {},
) {
  const query = new URLSearchParams(truncate > 0 ? { truncate: `${truncate}` } : {});
  for (const [name, value] of Object.entries(from)) if (value !== undefined) query.set(name, value);
  for (let left = count; left > 0; ) {
    query.set('count', `${Math.min(left, PAGE_SIZE)}`);
    const { items, next } = await api.get<{ items: MessageView[]; next: string | null }>(
      below(list, `?${query}`),
    );
    yield items;
    if (next === null) return;
    query.set('after', next);
    left -= items.length;
  }
}
