import type { Message } from 'amqplib';
import { numberedBody } from '../../../support/numbered.js';
import type { Violation } from '../checker/facts.js';
import { Client } from '../client.js';
import { SyncingChannel } from '../delivery/syncing.js';
import type { Random } from '../random.js';
import type { Trial } from '../trial.js';
import type { Victim } from '../victims/victim.js';
import { waitFor } from '../wait.js';
import { idOf } from '../workload/consumer.js';
import { anySize } from '../workload/workloads.js';
import { LogFacts } from './log-facts.js';

const GUEST_LOGIN = { authorization: `Basic ${btoa('guest:guest')}` };
/** Each has the same messages. The first is trimmed behind its groups, and the second kept. */
const STREAMS = {
  trimmed: { 'x-partitions': 3, 'x-retention': 'acked', 'x-compression': 'deflate' },
  kept: {},
};
const GROUPS = {
  ordered: { stream: 'trimmed', args: { 'x-retry-delays': new Array(50).fill(5) } },
  shared: { stream: 'trimmed', args: { 'x-group-mode': 'shared', 'x-retry-delays': [5] } },
  copier: { stream: 'kept', args: {} },
};
const COPIES = 'copies';
const PARKED = 'trimmed.shared.dead-letter';

/** Streams and their groups: two that retry and ack in any order, of which one also parks, and one that copies to a queue in transactions. */
export class StreamTrial implements Trial {
  readonly violations: Violation[] = [];
  readonly auditChance = 0.25;
  readonly facts = new LogFacts(this.violations);

  get confirmed(): number {
    return this.facts.confirmedCount;
  }

  life(random: Random) {
    return { confirms: random.scaled(100, 1500), ms: random.scaled(20, 500) };
  }

  async declare(url: string): Promise<void> {
    const client = await Client.connect(url);
    const channel = await client.channel();
    for (const name of [COPIES, PARKED]) await channel.assertQueue(name);
    for (const [name, args] of Object.entries(STREAMS)) {
      await channel.assertQueue(name, { arguments: { 'x-queue-type': 'stream', ...args } });
      await channel.bindQueue(name, 'amq.fanout', '');
    }
    // So that retention knows them all from the first message on.
    await this.startAll(client);
    await client.close();
  }

  async work(url: string, random: Random): Promise<Client[]> {
    const [publishing, consuming] = await Promise.all([Client.connect(url), Client.connect(url)]);
    for (const group of ['ordered', 'ordered', 'shared', 'shared'] as const)
      if (random.chance(0.7)) await this.startReader(consuming, group, random.fork());
    if (random.chance(0.7)) await this.startCopier(consuming);
    if (random.chance(0.7)) await this.startRedriver(consuming);
    await this.startPublisher(publishing, random.fork());
    return [publishing, consuming];
  }

  restarted(): void {}

  async audit({ url, httpUrl }: Victim): Promise<void> {
    const client = await Client.connect(url);
    const get = async (path: string) =>
      (await fetch(`${httpUrl}/api/queues/%2F/${path}`, { headers: GUEST_LOGIN })).json();
    const hasNoLag = async (stream: string) => (await get(`${stream}/groups`)).every(({ lag }) => lag === 0);
    await this.startAll(client);
    await waitFor(
      'the groups to catch up',
      [client],
      async () => (await get(PARKED)).messages === 0 && (await hasNoLag('trimmed')) && hasNoLag('kept'),
      20,
    );
    const channel = await client.channel();
    await channel.consume(COPIES, (message) => {
      this.facts.copied(idOf(message as Message));
      channel.ack(message as Message);
    });
    await waitFor('the copies', [client], async () => (await get(COPIES)).messages === 0, 20);
    await channel.close();
    await client.close();
    this.facts.audit(['ordered', 'shared']);
  }

  summary(): string {
    return `${this.confirmed} confirms, ${this.facts.deliveryCount} deliveries`;
  }

  private startAll(client: Client) {
    return Promise.all([
      this.startReader(client, 'ordered'),
      this.startReader(client, 'shared'),
      this.startCopier(client),
      this.startRedriver(client),
    ]);
  }

  private async startPublisher(client: Client, random: Random): Promise<void> {
    const channel = await client.confirmChannel();
    const sendNext = () => {
      const [size, key] = [anySize(random), random.between(1, 20)];
      const id = this.facts.add(size);
      const properties = { messageId: String(id), headers: { 'x-partition-key': key } };
      channel.publish('amq.fanout', '', numberedBody(id, size), properties, (error) => {
        if (error) return client.fail(error);
        this.facts.confirmed(id);
        if (!client.failure) sendNext();
      });
    };
    for (let left = random.scaled(1, 100); left > 0; left--) sendNext();
  }

  /** Without `random` it acks everything at once. */
  private async startReader(client: Client, group: 'ordered' | 'shared', random?: Random): Promise<void> {
    const channel = await client.channel();
    const settle = (message: Message) => {
      if (client.failure) return;
      if (random?.chance(group === 'shared' ? 0.2 : 0.05)) return channel.nack(message);
      this.facts.acked(group, idOf(message));
      channel.ack(message);
    };
    await this.join(channel, group, random?.scaled(5, 300) ?? 500, (message) => {
      if (random?.chance(0.05)) setTimeout(settle, random.scaled(1, 400), message).unref();
      else settle(message);
    });
  }

  private async startRedriver(client: Client): Promise<void> {
    const channel = await client.confirmChannel();
    await channel.consume(PARKED, (letter) => {
      if (!letter || client.failure) return;
      channel.sendToQueue('trimmed', letter.content, letter.properties, (error) => {
        if (error) client.fail(error);
        else if (!client.failure) channel.ack(letter);
      });
    });
  }

  private async startCopier(client: Client): Promise<void> {
    const syncing = await SyncingChannel.transactional(client);
    const { channel } = syncing;
    await this.join(channel, 'copier', 200, (message) => {
      if (!syncing.isOpen) return;
      channel.sendToQueue(COPIES, Buffer.alloc(0), {
        messageId: message.properties.messageId,
        persistent: true,
      });
      channel.ack(message);
      syncing.afterSync();
    });
  }

  private async join(
    channel,
    group: keyof typeof GROUPS,
    prefetch: number,
    handle: (message: Message) => void,
  ) {
    const { stream, args } = GROUPS[group];
    const take = (message: Message) => {
      this.facts.delivered(stream, message);
      handle(message);
    };
    await channel.prefetch(prefetch);
    await channel.consume(stream, take, {
      arguments: { 'x-consumer-group': group, 'x-stream-offset': 'first', ...args },
    });
  }
}
