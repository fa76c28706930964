import { PRODUCT_NAME, PRODUCT_VERSION } from '../base/product.js';
import type { Broker } from '../broker/broker.js';
import { messageCounts } from './queues.js';

type Figures = Record<string, number>;

/** `GET /api/overview`, with RabbitMQ's field names where it has the figure too. */
export function overview(broker: Broker) {
  const vhosts = [...broker.vhosts.values()];
  const queues = vhosts.flatMap((vhost) => [...vhost.topology.queues.values()]);
  const { budget } = broker.context;
  return {
    product_name: PRODUCT_NAME,
    product_version: PRODUCT_VERSION,
    object_totals: sum([
      { queues: queues.length, consumers: 0, channels: 0 },
      ...queues.map((queue) => ({ consumers: queue.consumers.size })),
      ...vhosts.map(({ sessions, topology }) => ({
        connections: sessions.size,
        exchanges: topology.exchanges.size,
      })),
      ...vhosts.flatMap(({ sessions }) =>
        Array.from(sessions, (session) => ({ channels: session.channelCount })),
      ),
    ]),
    queue_totals: sum([
      { messages: 0, messages_ready: 0, messages_unacknowledged: 0 },
      ...queues.map(messageCounts),
    ]),
    message_stats: sum(
      vhosts.map(({ counters }) => ({
        publish: counters.published,
        deliver_get: counters.delivered,
        ack: counters.acknowledged,
        dead_letter: counters.deadLettered,
      })),
    ),
    discarded_messages: sum(vhosts.map(({ counters }) => counters.discarded)),
    memory: { budget: budget.limit, used: budget.used },
  };
}

function sum(all: Figures[]): Figures {
  const totals: Figures = {};
  for (const figures of all) {
    for (const [name, value] of Object.entries(figures)) totals[name] = (totals[name] ?? 0) + value;
  }
  return totals;
}
