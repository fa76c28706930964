import type { IncomingHttpHeaders } from 'node:http';
import { BrokerError } from '../../base/errors.js';
import { type Caller, type Connected, connectionsOf } from '../caller.js';
import { onEveryLeader, onOwningNode } from '../cluster/serving.js';
import { byName, columnPicker, detailQuery, type Listed, listedAsIs } from '../lists.js';
import { notFound } from '../refusals.js';
import { NO_CONTENT, type Reply, route } from '../route.js';
import { channelName, channelView, connectionView, consumerViews } from '../views/client-views.js';
import type { ViewContext } from '../views/topology-views.js';
import { listRoutes } from './list-routes.js';

const role = 'management';

function wordsOf({ session, client }: Connected): unknown[] {
  return [session.user.name, client.facts.properties.get('connection_name')?.asText()];
}

function listedConnections(context: ViewContext, connections: Connected[]): Listed[] {
  return connections
    .map((each) => ({
      name: each.client.facts.peer.name,
      words: wordsOf(each),
      describe: () => connectionView(context, each),
    }))
    .sort(byName);
}

function listedChannels(context: ViewContext, connections: Connected[]): Listed[] {
  const ofConnection = (each: Connected) =>
    Array.from(each.client.channels.values(), (channel) => ({
      name: channelName(each, channel),
      words: wordsOf(each),
      describe: () => channelView(context, each, channel),
    }));
  return connections.flatMap(ofConnection).sort(byName);
}

function ofUser(caller: Caller, user: string | undefined): Connected[] {
  return caller.connections().filter(({ session }) => session.user.name === user);
}

/** An administrator may close any connection, and others their own. */
function close(caller: Caller, user: string, connections: Connected[], headers: IncomingHttpHeaders): Reply {
  if (user !== caller.user.name) caller.requireRole('administrator');
  const reason = String(headers['x-reason'] ?? 'Closed via management plugin');
  for (const { client } of connections) client.evict(new BrokerError('CONNECTION_FORCED', reason));
  return NO_CONTENT;
}

export const connectionRoutes = [
  ...listRoutes(['/api/connections', '/api/vhosts/:vhost/connections'], role, 'List connections', (request) =>
    listedConnections(request, request.caller.connections(request.params.vhost)),
  ),
  ...listRoutes(['/api/connections/username/:user'], role, "List a user's connections", (request) =>
    listedConnections(request, ofUser(request.caller, request.params.user)),
  ),

  ...onOwningNode(
    route(
      'GET /api/connections/:name',
      { role, summary: 'Show a connection', query: detailQuery },
      (request) =>
        columnPicker(request.query)(connectionView(request, request.caller.connection(request.params.name))),
    ),

    route(
      'DELETE /api/connections/:name',
      { role, summary: 'Close a connection, with the text of an X-Reason header' },
      ({ caller, params, headers }) => {
        const connected = caller.connection(params.name);
        return close(caller, connected.session.user.name, [connected], headers);
      },
    ),
  ),

  onEveryLeader(
    route(
      'DELETE /api/connections/username/:user',
      { role, summary: "Close a user's connections" },
      ({ caller, params, headers }) => close(caller, params.user, ofUser(caller, params.user), headers),
    ),
  ),

  ...listRoutes(['/api/channels', '/api/vhosts/:vhost/channels'], role, 'List channels', (request) =>
    listedChannels(request, request.caller.connections(request.params.vhost)),
  ),
  ...onOwningNode(
    ...listRoutes(['/api/connections/:name/channels'], role, "List a connection's channels", (request) =>
      listedChannels(request, [request.caller.connection(request.params.name ?? '')]),
    ),

    route(
      'GET /api/channels/:name',
      { role, summary: 'Show a channel with its consumers', query: detailQuery },
      (request) => {
        const [, connectionName = '', number] = /^(.*) \((\d+)\)$/.exec(request.params.name) ?? [];
        const connected = request.caller.connection(connectionName);
        const channel = connected.client.channels.get(Number(number)) ?? notFound();
        const consumers = consumerViews([connected], (_consumer, its) => its === channel);
        return columnPicker(request.query)({
          ...channelView(request, connected, channel),
          consumer_details: consumers,
        });
      },
    ),
  ),

  ...listRoutes(['/api/consumers', '/api/consumers/:vhost'], role, 'List consumers', ({ caller, params }) =>
    consumerViews(connectionsOf(caller.vhosts(params.vhost))).map((view) => ({
      ...listedAsIs(view),
      vhost: view.queue.vhost,
      words: [view.consumer_tag, view.queue.name, view.channel_details.name, view.channel_details.user],
    })),
  ),
];
