import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Rig } from './rig.js';

/** With only the bystander connected: checks that the others left nothing of theirs, and empties the vhost. */
export async function checkAndClear(rig: Rig, timeoutMs: number): Promise<void> {
  const { broker, server, vhost, budget } = rig;
  const { topology } = vhost;
  const { stores } = vhost.engine;
  assert(vhost.isRunning, 'the vhost has stopped');
  const queues = () => [...topology.queues.values()];
  await allReachZero(timeoutMs, () => ({
    streams: server.streams.size - 1,
    connections: server.connections.size - 1,
    sessions: vhost.clients.size - 1,
    channels: broker.connections.usageByUser.get('guest').channels - 1,
    replyQueues: topology.replyQueues.size,
    exclusiveQueues: queues().filter((queue) => queue.declaration.owner).length,
    consumedQueues: queues().filter((queue) => queue.consumers.size > 0).length,
  }));

  for (const queue of queues()) topology.delete(queue);
  for (const exchange of [...topology.exchanges.values()]) {
    for (const binding of [...exchange.bindings.values()]) topology.unbind(binding);
  }
  for (const [name, exchange] of topology.exchanges) {
    if (name !== '' && !name.startsWith('amq.')) topology.delete(exchange);
  }
  await allReachZero(timeoutMs, () => {
    // Reads stay charged until the next packing, which an idle spill store has no reason to do.
    stores.spill.packAll();
    return { storedBytes: vhost.engine.storedBytes, budgetBytes: budget.used };
  });
}

async function allReachZero(timeoutMs: number, read: () => Record<string, number>): Promise<void> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    const left = Object.entries(read()).filter(([, count]) => count !== 0);
    if (left.length === 0) return;
    assert(Date.now() < deadline, `left behind: ${left.map(([what, count]) => `${count} ${what}`)}`);
    await sleep(2);
  }
}
