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

const ROUTERS = new Map<string, new () => Router<Destination>>([
  ['direct', DirectRouter],
  ['fanout', FanoutRouter],
  ['topic', TopicRouter],
  ['headers', HeadersRouter],
]);

export function createRouter(type: string): Router<Destination> {
  const RouterOfType = ROUTERS.get(type);
  if (!RouterOfType) throw new BrokerError('COMMAND_INVALID', `unknown exchange type '${type}'`);
  return new RouterOfType();
}

export class Exchange {
  /** Its outgoing bindings, by `bindingId`. */
  readonly bindings = new Map<string, Binding>();
  readonly alternate: string | undefined;

  constructor(
    readonly declaration: ExchangeDeclaration,
    readonly router: Router<Destination>,
  ) {
    this.alternate = declaration.arguments.get('alternate-exchange')?.asText();
  }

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
