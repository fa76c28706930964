// The console's current page and view. All of it is in the URL, so that any view can be shared.
import { Shared, useShared } from './shared.js';

export type Query = Record<string, string | number | boolean | undefined>;

export interface Place {
  parts: string[];
  query: Record<string, string | undefined>;
}

const place = new Shared(read());
addEventListener('hashchange', () => place.set(read()));

export function usePlace(): Place {
  return useShared(place);
}

/** The vhost that the switcher shows, or nothing for all. */
export function useScope(): string | undefined {
  return usePlace().query.vhost;
}

export function queryString(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, `${value}`]))}` : '';
}

/** It keeps the chosen vhost, unless the query has another. */
export function linkTo(parts: readonly string[], query: Query = {}): string {
  return `#/${parts.map(encodeURIComponent).join('/')}${queryString({ vhost: place.value.query.vhost, ...query })}`;
}

export function go(parts: readonly string[], query?: Query): void {
  location.hash = linkTo(parts, query);
}

/** Changes the view of this page, with no step for the Back button. */
export function changeQuery(changes: Query): void {
  const { parts, query } = place.value;
  history.replaceState(null, '', linkTo(parts, { ...query, ...changes }));
  place.set(read());
}

function read(): Place {
  const [, path = '', search] = /^#?([^?]*)(.*)$/.exec(location.hash) ?? [];
  const query = Object.fromEntries(new URLSearchParams(search));
  try {
    return { parts: path.split('/').filter(Boolean).map(decodeURIComponent), query };
  } catch {
    return { parts: ['malformed'], query };
  }
}
