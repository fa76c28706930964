// Where a cluster serves the routes for which the path does not say it.
import { BrokerError } from '../../base/errors.js';
import type { Gathered } from '../../cluster/management/scatter-gather.js';
import { notFound, replyTo } from '../refusals.js';
import { type Gathering, Reply, type Route, replyOf } from '../route.js';

/** For what every node has, such as the catalog. These work while a vhost has no leader. */
export function onAnyNode(...routes: Route[]): Route[] {
  return routes.map((route) => ({ ...route, servedBy: 'any' }));
}

export function gathered<Value>(route: Route, servedBy: Gathering<Value>): Route {
  return { ...route, servedBy: servedBy as Gathering };
}

/** For an object that one node has, when the path does not tell which. */
export function whereFound(...routes: Route[]): Route[] {
  return routes.map((route) =>
    onEachLeader(
      route,
      (replies, all) => replies.find(({ status }) => status !== 404) ?? orFail(all, notFound),
    ),
  );
}

/** For a change that each node makes to what it has. */
export function everywhere(route: Route): Route {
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

/** A leader that is silent may still have clients. A vhost with no leader has none. */
function orFail({ silent, missing }: Gathered<Reply>, reply: () => Reply): Reply {
  if (silent.length === 0 || missing.length === 0) return reply();
  throw new BrokerError('CONNECTION_FORCED', `no answer from node ${silent.join(', ')}`);
}
