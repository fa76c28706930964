import { BrokerError } from '../base/errors.js';
import { consistentHash, modulusHash } from './consistent-hash-router.js';
import { DELAYED_TYPE, delayed } from './delayed-type.js';
import { DirectRouter } from './direct-router.js';
import { FanoutRouter } from './fanout-router.js';
import { HeadersRouter } from './headers-router.js';
import { RandomRouter } from './random-router.js';
import type { ExchangeType, Router, RouterRequest, RouterSource } from './router.js';
import { TopicRouter } from './topic-router.js';

/** The exchange types of one broker: the built-in ones, and those of its plugins. */
export class ExchangeTypes implements RouterSource {
  private readonly types = new Map<string, ExchangeType>([
    ['direct', { createRouter: () => new DirectRouter() }],
    ['fanout', { createRouter: () => new FanoutRouter() }],
    ['topic', { createRouter: () => new TopicRouter() }],
    ['headers', { createRouter: () => new HeadersRouter() }],
    ['x-consistent-hash', consistentHash],
    ['x-modulus-hash', modulusHash],
    ['x-local-random', { createRouter: () => new RandomRouter() }],
    [DELAYED_TYPE, delayed],
  ]);

  get names(): string[] {
    return [...this.types.keys()];
  }

  add(name: string, type: ExchangeType): void {
    this.types.set(name, type);
  }

  has(name: string): boolean {
    return this.types.has(name);
  }

  get(name: string): ExchangeType {
    const type = this.types.get(name);
    if (!type) throw new BrokerError('COMMAND_INVALID', `unknown exchange type '${name}'`);
    return type;
  }

  createRouter(type: string, exchange: RouterRequest): Router {
    return this.get(type).createRouter(exchange, this);
  }
}
