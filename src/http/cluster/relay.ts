import { type CarriedUser, carriedUser, carry, type User } from '../../broker/access/users.js';
import type { Management } from '../../cluster/management/management.js';
import { Caller } from '../caller.js';
import { notAuthorised, notFound } from '../refusals.js';
import { type Input, requestOf } from '../requests.js';
import { type ApiContext, type Gathering, Reply, type Route, replyOf } from '../route.js';

/** How many vhosts an answer leaves out, because no leader has answered for them. */
const MISSING_HEADER = 'x-missing-vhosts';

/** A request whose login another node has checked. */
interface RelayedRequest extends Omit<Input, 'bytes'> {
  line: string;
  user: CarriedUser;
  base64: string;
}

/** Serves each route on the nodes that the table names for it. */
export class Relay {
  private readonly routes: Map<string, Route>;
  private readonly leaders;
  private readonly gatherer;

  constructor(
    private readonly context: ApiContext,
    cluster: Management,
    routes: readonly Route[],
  ) {
    this.routes = new Map(routes.map((route) => [methodAndPath(route), route]));
    this.leaders = cluster.atLeaders('api', async (carried: RelayedRequest) => {
      const { route, request } = this.unpack(carried);
      return replyOf(await route.handle(request));
    });
    this.gatherer = cluster.fromAll('api-share', async (carried: RelayedRequest, vhosts) => {
      const { route, request } = this.unpack(carried, new Set(vhosts));
      return (route.servedBy as Gathering).share(request);
    });
  }

  async serve(route: Route, user: User, input: Input): Promise<unknown> {
    const { servedBy, method } = route;
    if (servedBy === 'leader') {
      const vhost = input.params.vhost as string;
      new Caller(this.context.broker, user).admit(route, vhost);
      return this.leaders
        .call(vhost, method === 'GET' ? 'reads' : 'once', pack(route, user, input))
        .then(({ status, body, headers }) => new Reply(status, body, headers));
    }
    const request = requestOf(this.context, route, user, input);
    if (servedBy === 'any') return route.handle(request);
    const vhosts = (servedBy.vhosts?.(request) ?? request.caller.vhosts(input.params.vhost)).map(
      ({ name }) => name,
    );
    return this.gatherer.gather(pack(route, user, input), vhosts, servedBy, async (gathered) => {
      const { status, body, headers } = replyOf(await servedBy.join(gathered, request));
      const { length } = gathered.missing;
      return new Reply(status, body, length > 0 ? { ...headers, [MISSING_HEADER]: `${length}` } : headers);
    });
  }

  private unpack({ line, user: carried, base64, ...input }: RelayedRequest, only?: ReadonlySet<string>) {
    const route = this.routes.get(line) ?? notFound();
    const user = carriedUser(carried, this.context.broker.users) ?? notAuthorised('Login failed');
    const bytes = Buffer.from(base64, 'base64');
    return { route, request: requestOf(this.context, route, user, { ...input, bytes }, only) };
  }
}

function methodAndPath({ method, path }: Route): string {
  return `${method} ${path}`;
}

/** Sends the leader the user's identity and two headers, but no password, cookie or token. */
function pack(route: Route, user: User, { params, query, headers, bytes }: Input): RelayedRequest {
  return {
    line: methodAndPath(route),
    user: carry(user),
    params,
    query,
    headers: { 'content-type': headers['content-type'], 'x-reason': headers['x-reason'] },
    base64: bytes.toString('base64'),
  };
}
