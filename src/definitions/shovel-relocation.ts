// A shovel that is imported into another vhost than it was exported from must leave that one alone.
import { hostname } from 'node:os';
import { preconditionFailed } from '../base/errors.js';
import type { Json } from '../message/field-json.js';
import { mapUris, shovelFrom } from './shovel-shape.js';
import { localUri, type ShovelUri } from './shovel-uri.js';

interface Move {
  /** Older exports of one vhost do not tell it. */
  from: string | undefined;
  to: string;
  exists(vhost: string): boolean;
}

/** The definition with its local ends in the new vhost. Throws if it might still reach the old one. */
export function relocated(value: Record<string, Json>, move: Move): Record<string, Json> {
  const { source, destination } = shovelFrom(value);
  const from = move.from ?? soleLocalVhost([...source.uris, ...destination.uris], move.to);
  if (from === undefined || from === move.to) return value;
  const suspect = [...source.uris, ...destination.uris.filter(isThisMachine)].find(
    (uri) => !uri.isLocal && uri.vhost === from,
  );
  if (suspect && move.exists(from))
    throw preconditionFailed(
      `${suspect.bare} may be the vhost '${from}' that it was exported from; set this shovel by hand`,
    );
  return mapUris(value, (uri) =>
    uri.isLocal && uri.vhost === from ? localUri(move.to, uri.user) : uri.text,
  );
}

function soleLocalVhost(uris: readonly ShovelUri[], target: string): string | undefined {
  const vhosts = new Set(uris.filter(({ isLocal }) => isLocal).map(({ vhost }) => vhost));
  if (vhosts.has(target)) return target;
  if (vhosts.size <= 1) return [...vhosts][0];
  throw preconditionFailed(
    'it names several vhosts, and the file does not tell which it was exported from; add original_vhost_name',
  );
}

function isThisMachine({ host }: ShovelUri): boolean {
  return /^(localhost|127\.[\d.]+|::1)$/i.test(host) || host === hostname();
}
