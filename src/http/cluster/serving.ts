// These wrap a route to say which nodes of a cluster serve it, where the default from its path is wrong.
import { BrokerError } from '../../base/errors.js';
import type { Gathered } from '../../cluster/management/scatter-gather.js';
import { notFound, replyTo } from '../refusals.js';
import { type Gathering, Reply, type Route, replyOf } from '../route.js';

/** Served by the node that is asked, from the catalog that every node has. These work while a vhost has no leader. */
export function onAnyNode(...routes: Route[]): Route[] {
  return routes.map((route) => ({ ...route, servedBy: 'any' }));
}

export function gathered<Value>(route: Route, servedBy: Gathering<Value>): Route {
  return { ...route, servedBy: servedBy as Gathering };
}

/** Asks every leader and takes the reply that is not 404. For a connection, say, whose path names no vhost. */
export function onOwningNode(...routes: Route[]): Route[] {
  return routes.map((route) =>
    onEachLeader(
      route,
      (replies, all) => replies.find(({ status }) => status !== 404) ?? orFail(all, notFound),
    ),
  );
}

/** Runs on every leader, each for its own vhosts, and fails if any of them refuses. */
export function onEveryLeader(route: Route): Route {
  return onEachLeader(
    route,
    (replies, all) => replies.find(({ status }) => status >= 400) ?? orFail(all, () => replies[0] as Reply),
  );
}

function onEachLeader(route: Route, choose: (replies: Reply[], all: Gathered<Reply>) => Reply): Route {
  return gathered<Reply>(route, {
    async share(request) {
      try {
        return { value: replyOf(await route.handle(request)) };
      } catch (error) {
        const refusal = replyTo(error);
        if (!refusal) throw error;
        return { value: refusal };
      }
    },
    join(all) {
      const replies = all.shares.map(({ value }) => new Reply(value.status, value.body, value.headers));
      return choose(replies, all);
    },
  });
}

/** Fails if a leader did not answer, since it may still have clients. A vhost with no leader has none. */
function orFail({ silent, missing }: Gathered<Reply>, reply: () => Reply): Reply {
  if (silent.length === 0 || missing.length === 0) return reply();
  throw new BrokerError('CONNECTION_FORCED', `no answer from node ${silent.join(', ')}`);
}
