import type { Broker } from '../broker/broker.js';
import type { Vhost } from '../broker/vhost.js';
import { tableToJson } from '../message/field-json.js';
import type { Queue } from '../queues/queue.js';

export function messageCounts(queue: Queue) {
  const messages = queue.ready.total((track) => track.count);
  const ready = queue.ready.count;
  return { messages, messages_ready: ready, messages_unacknowledged: messages - ready };
}

/** `GET /api/queues`, with RabbitMQ's field names. */
export function listQueues(broker: Broker) {
  return [...broker.vhosts.values()]
    .sort(byName)
    .flatMap((vhost) =>
      [...vhost.topology.queues.values()].sort(byName).map((queue) => describeQueue(vhost, queue)),
    );
}

function byName(a: { name: string }, b: { name: string }): number {
  return a.name < b.name ? -1 : 1;
}

function describeQueue(vhost: Vhost, queue: Queue) {
  const { declaration, ready } = queue;
  const bytes = ready.total((track) => track.bytes);
  return {
    name: queue.name,
    vhost: vhost.name,
    type: queue.settings.type,
    state: vhost.isRunning ? 'running' : 'down',
    durable: declaration.isDurable,
    auto_delete: declaration.isAutoDelete,
    exclusive: declaration.owner !== undefined,
    arguments: tableToJson(declaration.arguments),
    consumers: queue.consumers.size,
    ...messageCounts(queue),
    message_bytes: bytes,
    message_bytes_ready: ready.bytes,
    message_bytes_unacknowledged: bytes - ready.bytes,
  };
}
