import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyInstance } from 'fastify';
import type { Broker } from '../broker/broker.js';
import type { Management } from '../cluster/management/management.js';
import type { ListenerSet } from '../network/listener-set.js';
import type { Shovels } from '../shovels/shovels.js';
import type { ApiContext } from './route.js';
import { Stats } from './stats/stats.js';

/** The HTTP side of a broker. Its routes load at the first request, so that a broker starts without them. */
export class ManagementApi {
  private context: ApiContext;
  private app: Promise<FastifyInstance> | undefined;

  constructor(broker: Broker, listenerSet: ListenerSet, shovels: Shovels) {
    this.context = {
      broker,
      listenerSet,
      shovels,
      stats: new Stats(broker),
      startedAt: broker.context.clock.now(),
    };
  }

  /** A cluster's node loads its routes at once, since other nodes ask it too. */
  async join(cluster: Management): Promise<void> {
    this.context = { ...this.context, cluster };
    await this.load();
  }

  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    this.load()
      .then((app) => app.routing(request, response))
      .catch((err) => {
        this.context.broker.context.logger.error({ err }, 'the management API did not load');
        response.destroy();
      });
  };

  async close(): Promise<void> {
    this.context.stats.stop();
    await this.app?.then(
      (app) => app.close(),
      () => {},
    );
  }

  private load(): Promise<FastifyInstance> {
    this.app ??= import('./app.js').then(({ createApp }) => createApp(this.context));
    return this.app;
  }
}
