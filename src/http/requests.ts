import type { IncomingHttpHeaders } from 'node:http';
import type { User } from '../broker/access/users.js';
import { parseJsonBytes, parseShape } from '../definitions/shapes.js';
import { Caller } from './caller.js';
import type { ApiContext, ApiRequest, OpenRoute, Route } from './route.js';

/** A request before its query and body are validated. */
export interface Input {
  params: Record<string, string>;
  query: unknown;
  headers: IncomingHttpHeaders;
  bytes: Buffer;
}

export function parseInput(route: Route | OpenRoute, { params, query, headers, bytes }: Input) {
  return {
    params,
    headers,
    query: route.query && parseShape(route.query, query),
    body: route.isRaw ? bytes : route.body && parseShape(route.body, parseJsonBytes(bytes)),
  };
}

/** Authorises and validates. With `only`, the request is about no vhosts but those. */
export function requestOf(
  context: ApiContext,
  route: Route,
  user: User,
  input: Input,
  only?: ReadonlySet<string>,
): ApiRequest {
  const caller = new Caller(context.broker, user, only);
  caller.admit(route, input.params.vhost);
  return { ...context, ...parseInput(route, input), caller };
}
