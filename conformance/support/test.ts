import { test as base } from 'vitest';
import { broker } from './broker.ts';
import { Client } from './client.ts';
import { Names } from './names.ts';
import type { RawChannel } from './raw-channel.ts';
import { type Handshake, RawConnection } from './raw-connection.ts';

interface Fixtures {
  names: Names;
  /** Opens one more amqplib connection. */
  connect: (clientProperties?: object) => Promise<Client>;
  client: Client;
  /** Opens a socket and sends nothing. */
  dial: () => RawConnection;
  /** Opens one more raw connection and gives its first channel. */
  openRaw: (options?: Handshake) => Promise<RawChannel>;
  raw: RawChannel;
}

// Connections depend on `names`, so that they end before their queues and exchanges are deleted.
export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern
  names: async ({}, use) => {
    const names = new Names();
    await use(names);
    await names.deleteAll(broker.url);
  },
  connect: async ({ names }, use) => {
    const clients: Client[] = [];
    await use(async (clientProperties) => {
      const client = await Client.connect(broker.url, names, clientProperties);
      clients.push(client);
      return client;
    });
    await Promise.all(clients.map((client) => client.close()));
  },
  client: async ({ connect }, use) => use(await connect()),
  dial: async ({ names: _names }, use) => {
    const connections: RawConnection[] = [];
    await use(() => {
      const connection = new RawConnection();
      connections.push(connection);
      return connection;
    });
    for (const connection of connections) connection.destroy();
  },
  openRaw: ({ dial }, use) =>
    use(async (options) => {
      const connection = dial();
      await connection.open(options);
      return connection.openChannel();
    }),
  raw: async ({ openRaw }, use) => use(await openRaw()),
});
