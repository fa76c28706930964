import type { BindingRequest } from '../../../broker/sessions/session.js';
import { withoutLineBreaks } from '../../../broker/topology/names.js';
import type { Fields } from '../codec/method-table.js';
import type { Handlers } from './handlers.js';

export const exchangeHandlers: Handlers = {
  'exchange.declare'(channel, fields) {
    const name = withoutLineBreaks(fields.exchange);
    if (fields.passive) channel.session.exchange(name);
    else {
      channel.session.declareExchange({
        name,
        type: fields.type,
        isDurable: fields.durable,
        isAutoDelete: fields.autoDelete,
        isInternal: fields.internal,
        arguments: fields.arguments,
      });
    }
    channel.replyOnceDefined(fields.noWait, 'exchange.declare-ok', {});
  },

  'exchange.delete'(channel, { exchange, ifUnused, noWait }) {
    channel.session.deleteExchange(withoutLineBreaks(exchange), ifUnused);
    channel.replyOnceDefined(noWait, 'exchange.delete-ok', {});
  },

  'exchange.bind'(channel, fields) {
    channel.session.bind(bindingOf(fields));
    channel.replyOnceDefined(fields.noWait, 'exchange.bind-ok', {});
  },

  'exchange.unbind'(channel, fields) {
    channel.session.unbind(bindingOf(fields));
    channel.replyOnceDefined(fields.noWait, 'exchange.unbind-ok', {});
  },
};

function bindingOf(fields: Fields<'exchange.bind'>): BindingRequest {
  return {
    source: withoutLineBreaks(fields.source),
    destinationKind: 'exchange',
    destination: withoutLineBreaks(fields.destination),
    routingKey: fields.routingKey,
    arguments: fields.arguments,
  };
}
