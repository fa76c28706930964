import { BrokerError } from '../base/errors.js';
import type { FieldTable } from '../message/field-table.js';
import type { Queue } from '../queues/queue.js';
import { DirectRouter } from './direct-router.js';
import { FanoutRouter } from './fanout-router.js';
import { HeadersRouter } from './headers-router.js';
import type { Router, Rule } from './router.js';
import { TopicRouter } from './topic-router.js';

export type Destination = Queue | Exchange;

export interface Binding extends Rule<Destination> {
  readonly source: Exchange;
}

export interface ExchangeDeclaration {
  readonly name: string;
  readonly type: string;
  readonly isDurable: boolean;
  readonly isAutoDelete: boolean;
  readonly isInternal: boolean;
  readonly arguments: FieldTable;
}

const ROUTERS = new Map<string, new <Target>() => Router<Target>>([
  ['direct', DirectRouter],
  ['fanout', FanoutRouter],
  ['topic', TopicRouter],
  ['headers', HeadersRouter],
]);

export const EXCHANGE_TYPES = [...ROUTERS.keys()];

export function createRouter<Target = Destination>(type: string): Router<Target> {
  const RouterOfType = ROUTERS.get(type);
  if (!RouterOfType) throw new BrokerError('COMMAND_INVALID', `unknown exchange type '${type}'`);
  return new RouterOfType<Target>();
}

export class Exchange {
  /** Its outgoing bindings, by `bindingId`. */
  readonly bindings = new Map<string, Binding>();
  /** From its argument, or else from a policy. */
  alternate: string | undefined = undefined;
  /** Messages published to it, and copies that those put in queues. */
  publishedIn = 0;
  publishedOut = 0;

  constructor(
    readonly declaration: ExchangeDeclaration,
    readonly router: Router<Destination>,
  ) {}

  get name(): string {
    return this.declaration.name;
  }
}

export function kindOf(destination: Destination): 'queue' | 'exchange' {
  return destination instanceof Exchange ? 'exchange' : 'queue';
}

/** The same for bindings that are the same. */
export function bindingId({ source, destination, routingKey, arguments: args }: Binding): string {
  return JSON.stringify([source.name, kindOf(destination), destination.name, routingKey, args.identity()]);
}
