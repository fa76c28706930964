// A made-up shop whose services are ordinary AMQP clients, each with a fault for the console to show.
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Channel } from '../../client/channel.js';
import { Connection } from '../../client/connection.js';
import { type Delivery, propertiesOf } from '../../client/message.js';
import type { RunningBroker } from '../../index.js';
import { encodeAddress } from '../../message/content.js';
import { type Json, tableFromJson } from '../../message/field-json.js';
import { PERSISTENT_MODE, Properties, Property } from '../../message/properties.js';
import { parseEndpoint } from '../perf/endpoint.js';
import { SHOP_DEFINITIONS } from './shop-definitions.js';

const REGIONS = ['eu', 'us', 'apac'];
const GOODS = ['carrot seeds', 'clover honey', 'garden trowel', 'willow basket'];
const RECONNECT_MS = 2000;
const REMINDER_MS = 120_000;

interface Order {
  id: number;
  region: string;
  customer: string;
  items: { name: string; quantity: number }[];
  total: number;
}

type Table = Record<string, Json>;
type WorkerOptions = { prefetch: number; ms: number; requeues?: boolean; args?: Table };
type Service = (channel: Channel, signal: AbortSignal) => Promise<unknown>;

export async function runShop(broker: RunningBroker): Promise<{ stop(): Promise<void> }> {
  await callApi(broker, 'PUT', 'vhosts/%2F', { tracing: true, description: 'The demo shop' });
  await callApi(broker, 'POST', 'definitions', SHOP_DEFINITIONS);
  const stopping = new AbortController();
  const running = Object.entries(services()).map(([name, service]) =>
    keepRunning(broker.url, name, service, stopping.signal),
  );
  return {
    async stop() {
      stopping.abort();
      await Promise.all(running);
    },
  };
}

function services(): Record<string, Service> {
  const group = (name: string) => ({ 'x-consumer-group': name, 'x-stream-offset': 'first' });
  return {
    storefront: storefront(),
    'payments-1': takePayments,
    'payments-2': takePayments,
    // Too slow for the orders that come.
    warehouse: worker('shipping', { prefetch: 3, ms: 400 }, (order, channel) =>
      announce(channel, order, 'shipped'),
    ),
    mailer: worker('emails', { prefetch: 20, ms: 40 }, ({ id }) => id % 211 !== 0),
    reminders: worker('reminders', { prefetch: 20, ms: 20 }, () => true),
    'analytics-1': worker('order-log', { prefetch: 50, ms: 30, args: group('analytics') }, () => true),
    'analytics-2': worker('order-log', { prefetch: 50, ms: 30, args: group('analytics') }, () => true),
    // It leaves at once, so there is a group to reset.
    audit: async (channel) => {
      await channel.prefetch(1);
      await channel.consume(consumerOf('order-log', group('audit')), () => {});
      await channel.close();
    },
  };
}

function storefront(): Service {
  let id = 0;
  return async (channel, signal) => {
    for (;;) {
      const order = orderNumbered(++id);
      announce(channel, order, 'placed');
      if (id % 10 === 0)
        publish(channel, '', 'reminders', order, `reminder-${id}`, { 'x-deliver-after': REMINDER_MS });
      if (id % 300 === 50) publish(channel, 'orders', 'refund.requested', order, `refund-${id}`);
      await sleep(65 + 25 * Math.sin(Date.now() / 9000), undefined, { signal });
    }
  };
}

/** Some cards fail once. Others fail until they are parked, and work when they are redriven. */
const takePayments = worker(
  'payments',
  { prefetch: 10, ms: 120, requeues: true },
  (order, channel, message) => {
    const isDeclined =
      order.id % 60 === 7
        ? !propertiesOf(message).headers.get('x-death')
        : order.id % 9 === 0 && !message.redelivered;
    return !isDeclined && announce(channel, order, 'paid');
  },
);

function worker(
  queue: string,
  { prefetch, ms, requeues = false, args = {} }: WorkerOptions,
  succeeds: (order: Order, channel: Channel, message: Delivery) => boolean,
): Service {
  return async (channel, signal) => {
    const handle = async (message: Delivery): Promise<void> => {
      await sleep(ms * (0.5 + Math.random()));
      if (signal.aborted) return;
      const order = orderIn(message);
      if (order && succeeds(order, channel, message)) channel.ack(message.deliveryTag);
      else channel.nack(message.deliveryTag, requeues);
    };
    await channel.prefetch(prefetch);
    await channel.consume(consumerOf(queue, args), (message) =>
      handle(message).catch(channel.connection.fail),
    );
  };
}

function consumerOf(queue: string, args: Table) {
  return { queue, consumerTag: crypto.randomUUID(), arguments: tableFromJson(args) };
}

/** Whoever tries the console may close a connection or delete a queue, so a service starts again. */
async function keepRunning(
  url: string,
  name: string,
  service: Service,
  stopping: AbortSignal,
): Promise<void> {
  const endpoint = parseEndpoint(url);
  while (!stopping.aborted) {
    const ended = new AbortController();
    const signal = AbortSignal.any([stopping, ended.signal]);
    const end = (): void => ended.abort();
    const connection = new Connection(endpoint, { onFailure: end });
    connection
      .open({ ...endpoint, component: 'demo', connectionName: name })
      .then(() => connection.openChannel({ onClose: end }))
      .then((channel) => service(channel, signal))
      .catch(end);
    await once(signal, 'abort');
    await connection.close().catch(() => {});
    await sleep(RECONNECT_MS, undefined, { signal: stopping }).catch(() => {});
  }
}

function announce(channel: Channel, order: Order, event: string): true {
  const id = event === 'placed' ? `order-${order.id}` : `order-${order.id}-${event}`;
  publish(channel, 'orders', `order.${order.region}.${event}`, order, id, {
    'x-partition-key': order.customer,
  });
  return true;
}

function orderNumbered(id: number): Order {
  const items = [{ name: GOODS[id % GOODS.length] as string, quantity: 1 + (id % 3) }];
  return {
    id,
    region: REGIONS[id % REGIONS.length] as string,
    customer: `customer-${(id * 37) % 500}`,
    items,
    total: 5 + ((id * 13) % 90),
  };
}

/** Nothing for what somebody has published by hand. */
function orderIn({ body }: Delivery): Order | undefined {
  try {
    const order = JSON.parse(body.toString());
    return Number.isInteger(order.id) ? orderNumbered(Math.abs(order.id)) : undefined;
  } catch {
    return undefined;
  }
}

function publish(
  channel: Channel,
  exchange: string,
  key: string,
  order: Order,
  id: string,
  headers: Table = {},
): void {
  const properties = new Properties()
    .setText(Property.messageId, id)
    .setText(Property.contentType, 'application/json')
    .setOctet(Property.deliveryMode, PERSISTENT_MODE)
    .setHeaders(tableFromJson(headers))
    .encode();
  channel.publish({
    address: encodeAddress(exchange, Buffer.from(key)),
    properties,
    body: Buffer.from(JSON.stringify(order)),
  });
}

async function callApi(
  { httpUrl }: RunningBroker,
  method: string,
  path: string,
  body: object,
): Promise<void> {
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const response = await fetch(`${httpUrl}/api/${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`the shop could not be set up: ${await response.text()}`);
}
