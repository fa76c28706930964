import type { Vhost } from '../../broker/vhost.js';
import { bindingShape } from '../../definitions/shapes.js';
import { tableFromJson } from '../../message/field-json.js';
import { type Binding, type Destination, Exchange } from '../../routing/exchange.js';
import { byName, type Listed } from '../lists.js';
import { notFound } from '../refusals.js';
import { Reply, type Route, route } from '../route.js';
import { bindingView, defaultBinding, propertiesKey } from '../views/topology-views.js';
import { exchangeNameOf, findExchange } from './exchanges.js';
import { listRoutes } from './list-routes.js';
import { findQueue } from './queues.js';

const role = 'management';

function listed(vhost: Vhost, bindings: Binding[]): Listed[] {
  return bindings.map((binding) => ({
    name: '',
    vhost: vhost.name,
    words: [binding.source.name, binding.destination.name, binding.routingKey],
    describe: () => bindingView(vhost, binding),
  }));
}

function bindingsFrom(vhost: Vhost, exchange: Exchange): Binding[] {
  if (exchange.name !== '') return [...exchange.bindings.values()];
  return [...vhost.topology.queues.values()].sort(byName).map((queue) => defaultBinding(vhost, queue));
}

function bindingsTo(vhost: Vhost, destination: Destination): Binding[] {
  const bindings = [...vhost.topology.bindingsTo(destination)];
  return destination instanceof Exchange ? bindings : [defaultBinding(vhost, destination), ...bindings];
}

function bindingList(
  path: `/${string}`,
  summary: string,
  find: (vhost: Vhost, name: string) => Binding[],
): Route[] {
  return listRoutes([path], role, summary, ({ caller, params }) =>
    caller.vhosts(params.vhost).flatMap((vhost) => listed(vhost, find(vhost, params.name ?? ''))),
  );
}

function allBindings(vhost: Vhost): Binding[] {
  return [...vhost.topology.exchanges.values()]
    .sort(byName)
    .flatMap((exchange) => bindingsFrom(vhost, exchange));
}

/** The bindings from one exchange to one queue (`q`) or exchange (`e`). */
function routesBetween(letter: 'q' | 'e', destinationKind: 'queue' | 'exchange'): Route[] {
  const path = `/api/bindings/:vhost/e/:source/${letter}/:destination` as const;
  type Ends = Record<'source' | 'destination', string>;
  const endsOf = ({ source, destination }: Ends) => ({
    source: exchangeNameOf(source),
    destinationKind,
    destination: letter === 'e' ? exchangeNameOf(destination) : destination,
  });
  const between = (vhost: Vhost, ends: Ends): Binding[] => {
    const source = findExchange(vhost, ends.source);
    const destination = (letter === 'q' ? findQueue : findExchange)(vhost, ends.destination);
    return bindingsTo(vhost, destination).filter((binding) => binding.source === source);
  };
  // Scripts differ in how often they encode the key, so the plain routing key is taken too.
  const find = (vhost: Vhost, ends: Ends & { key: string }): Binding => {
    const bindings = between(vhost, ends);
    const isPlain = (binding: Binding) =>
      binding.routingKey === ends.key && binding.arguments.fields.length === 0;
    return (
      bindings.find((binding) => propertiesKey(binding) === ends.key) ?? bindings.find(isPlain) ?? notFound()
    );
  };

  return [
    route(
      `GET ${path}`,
      { role, summary: `List the bindings from an exchange to one ${destinationKind}` },
      ({ caller, params }) => {
        const vhost = caller.vhost(params.vhost);
        return between(vhost, params).map((binding) => bindingView(vhost, binding));
      },
    ),

    route(
      `POST ${path}`,
      { role, summary: `Bind one ${destinationKind} to an exchange`, body: bindingShape },
      ({ caller, params, body }) =>
        caller.inVhost(params.vhost, (session) => {
          const request = {
            ...endsOf(params),
            routingKey: body.routing_key,
            arguments: tableFromJson(body.arguments),
          };
          session.bind(request);
          return new Reply(201, undefined, {
            location: [params.destination, propertiesKey(request)].map(encodeURIComponent).join('/'),
          });
        }),
    ),

    route(
      `GET ${path}/:key`,
      { role, summary: 'Show a binding, by its properties_key' },
      ({ caller, params }) => {
        const vhost = caller.vhost(params.vhost);
        return bindingView(vhost, find(vhost, params));
      },
    ),

    route(
      `DELETE ${path}/:key`,
      { role, summary: 'Delete a binding, by its properties_key' },
      ({ caller, params }) =>
        caller.inVhost(params.vhost, (session) => {
          const { routingKey, arguments: args } = find(session.vhost, params);
          session.unbind({ ...endsOf(params), routingKey, arguments: args });
        }),
    ),
  ];
}

export const bindingRoutes = [
  ...bindingList('/api/bindings', 'List bindings', allBindings),
  ...bindingList('/api/bindings/:vhost', 'List bindings', allBindings),
  ...bindingList('/api/queues/:vhost/:name/bindings', "List a queue's bindings", (vhost, name) =>
    bindingsTo(vhost, findQueue(vhost, name)),
  ),
  ...bindingList(
    '/api/exchanges/:vhost/:name/bindings/source',
    'List the bindings from an exchange',
    (vhost, name) => bindingsFrom(vhost, findExchange(vhost, name)),
  ),
  ...bindingList(
    '/api/exchanges/:vhost/:name/bindings/destination',
    'List the bindings to an exchange',
    (vhost, name) => bindingsTo(vhost, findExchange(vhost, name)),
  ),
  ...routesBetween('q', 'queue'),
  ...routesBetween('e', 'exchange'),
];
