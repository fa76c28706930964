import { ArgumentReader } from '../message/argument-reader.js';
import type { ExchangeType } from './router.js';

export const DELAYED_TYPE = 'x-delayed-message';
const INNER_TYPE = 'x-delayed-type';

/** Routes as the type that its argument names. The waiting is done by the exchange's `delayQueue`. */
export const delayed: ExchangeType = {
  fixedArguments: [INNER_TYPE],
  createRouter(exchange, types) {
    const args = new ArgumentReader(exchange.arguments, `exchange '${exchange.name}'`);
    const inner = args.name(INNER_TYPE) ?? args.refuse(INNER_TYPE, 'it must name an exchange type');
    if (inner === DELAYED_TYPE || !types.has(inner))
      args.refuse(INNER_TYPE, `'${inner}' is not an exchange type that can be delayed`);
    return types.createRouter(inner, exchange);
  },
};
