import { createServer, type Server } from 'node:http';
import { fastify } from 'fastify';
import type { Broker } from '../broker/broker.js';
import { requireLogin } from './login.js';
import { overview } from './overview.js';
import { listQueues } from './queues.js';

export interface ManagementApi {
  /** One for each address to listen on. */
  createServer(): Server;
  close(): Promise<void>;
}

export async function createManagementApi(broker: Broker): Promise<ManagementApi> {
  const app = fastify({ routerOptions: { ignoreTrailingSlash: true } });
  app.addHook('onRequest', requireLogin(broker));
  app.get('/api/overview', async () => overview(broker));
  app.get('/api/queues', async () => listQueues(broker));
  app.setNotFoundHandler((_request, reply) =>
    reply.code(404).send({ error: 'Object Not Found', reason: 'Not Found' }),
  );
  await app.ready();

  const servers: Server[] = [];
  return {
    createServer() {
      const server = createServer(app.routing);
      servers.push(server);
      return server;
    },
    async close() {
      for (const server of servers) server.closeAllConnections();
      await app.close();
    },
  };
}
