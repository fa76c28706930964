import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import type { z } from 'zod';
import type { Role } from '../broker/access/roles.js';
import type { Broker } from '../broker/broker.js';
import type { Vhost } from '../broker/vhost.js';
import type { Management } from '../cluster/management/management.js';
import type { Gathered, Reach, Share } from '../cluster/management/scatter-gather.js';
import type { ListenerSet } from '../network/listener-set.js';
import type { Shovels } from '../shovels/shovels.js';
import type { BrowserSessions } from './browser-sessions.js';
import type { Caller } from './caller.js';
import type { Stats } from './stats/stats.js';

export interface ApiContext {
  readonly broker: Broker;
  readonly listenerSet: ListenerSet;
  readonly shovels: Shovels;
  readonly stats: Stats;
  readonly startedAt: number;
  /** Nothing on a single node. */
  readonly cluster?: Management;
}

type ParamNames<Path> = Path extends `${string}:${infer Name}/${infer Rest}`
  ? Name | ParamNames<Rest>
  : Path extends `${string}:${infer Name}`
    ? Name
    : never;

export interface ApiRequest<Params = Record<string, string>, Body = unknown, Query = unknown>
  extends ApiContext {
  readonly caller: Caller;
  readonly params: Params;
  readonly body: Body;
  readonly query: Query;
  readonly headers: IncomingHttpHeaders;
}

interface RouteOptions<Body, Query> {
  /** A path with `:vhost` also needs the right to see that vhost for a GET, and to use it for other methods. */
  role: Role;
  summary: string;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  /** In bytes, where 1 MiB is too little. */
  bodyLimit?: number;
  /** The handler gets the body's bytes. `body` then only documents it. */
  isRaw?: boolean;
}

/**
 * Scatter and gather: each node computes a `share`, and the node that was asked joins them. A single node
 * calls `handle`.
 */
export interface Gathering<Value = unknown> extends Reach {
  /** The vhosts whose leaders are asked. By default, the one in the path, or else all that the caller may see. */
  vhosts?(request: ApiRequest): Vhost[];
  /** Runs on each node, where the caller sees only the vhosts that the node answers for. */
  share(request: ApiRequest): Share<Value> | Promise<Share<Value>>;
  join(gathered: Gathered<Value>, request: ApiRequest): unknown;
}

export interface Route extends RouteOptions<unknown, unknown> {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  path: string;
  /** In a cluster: the leader if the path has `:vhost`, and else any node, unless `cluster/serving.ts` changes it. */
  servedBy: 'any' | 'leader' | Gathering;
  /** Returns a `Reply`, or what to send as JSON with 200, or nothing for 204. */
  handle(request: ApiRequest): unknown;
}

/** One entry of the table that serves, authorises, validates and documents the API. */
export function route<Line extends `${Route['method']} /${string}`, Body = undefined, Query = undefined>(
  line: Line,
  options: RouteOptions<Body, Query>,
  handle: (request: ApiRequest<Record<ParamNames<Line>, string>, Body, Query>) => unknown,
): Route {
  const [method, path] = line.split(' ');
  return { ...options, method, path, handle, servedBy: line.includes('/:vhost') ? 'leader' : 'any' } as Route;
}

/** A route that needs no login. */
export interface OpenRoute extends Omit<Route, 'role' | 'handle' | 'servedBy'> {
  role?: undefined;
  handle(request: OpenRequest<unknown>): Reply | Promise<Reply>;
}

interface OpenRequest<Body> {
  readonly broker: Broker;
  readonly sessions: BrowserSessions;
  readonly raw: IncomingMessage;
  readonly body: Body;
}

export function openRoute<Body = undefined>(
  line: `${Route['method']} /${string}`,
  options: Omit<RouteOptions<Body, undefined>, 'role'>,
  handle: (request: OpenRequest<Body>) => Reply | Promise<Reply>,
): OpenRoute {
  const [method, path] = line.split(' ');
  return { ...options, method, path, handle } as OpenRoute;
}

export class Reply {
  constructor(
    readonly status: number,
    readonly body?: unknown,
    readonly headers: Record<string, string> = {},
  ) {}
}

/** Turns what a handler has returned into a reply. */
export function replyOf(result: unknown): Reply {
  if (result === undefined) return NO_CONTENT;
  return result instanceof Reply ? result : new Reply(200, result);
}

export const NO_CONTENT = new Reply(204);

export function putReply(wasCreated: boolean): Reply {
  return new Reply(wasCreated ? 201 : 204);
}
