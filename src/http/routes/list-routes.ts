import type { Role } from '../../broker/access/users.js';
import { type Listed, type ListQuery, listQuery, listReply } from '../lists.js';
import { type ApiRequest, type Route, route } from '../route.js';

type ListRequest = ApiRequest<Record<string, string | undefined>, undefined, ListQuery>;

/** One list under each of the paths, which differ in whether they name a vhost. */
export function listRoutes(
  paths: `/${string}`[],
  role: Role,
  summary: string,
  items: (request: ListRequest) => Listed[],
): Route[] {
  return paths.map((path) =>
    route(`GET ${path}`, { role, summary, query: listQuery }, (request) =>
      listReply(items(request), request.query),
    ),
  );
}
