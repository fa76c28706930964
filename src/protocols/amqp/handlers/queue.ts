import { BrokerError } from '../../../base/errors.js';
import { type BindingRequest, queueBinding } from '../../../broker/sessions/session.js';
import { REPLY_TO, withoutLineBreaks } from '../../../broker/topology/names.js';
import type { Queue } from '../../../engine/port/queue.js';
import type { Channel } from '../channel/channel.js';
import type { Fields } from '../codec/method-table.js';
import type { Handlers } from './handlers.js';

export const queueHandlers: Handlers = {
  'queue.declare'(channel, fields) {
    const name = withoutLineBreaks(fields.queue);
    if (name === REPLY_TO || name.startsWith(`${REPLY_TO}.`)) {
      // Responders declare a reply address to learn whether the requester is still there.
      if (name !== REPLY_TO) channel.session.assertReplyQueue(name);
      if (!fields.noWait) channel.send('queue.declare-ok', { queue: name, consumerCount: 1 });
      return;
    }
    const queue = declare(channel, name, fields);
    channel.lastDeclaredQueue = queue.name;
    channel.replyOnceDefined(fields.noWait, 'queue.declare-ok', {
      queue: queue.name,
      messageCount: queue.readyCount,
      consumerCount: queue.consumerCount,
    });
  },

  'queue.bind'(channel, fields) {
    channel.session.bind(bindingOf(channel, fields));
    channel.replyOnceDefined(fields.noWait, 'queue.bind-ok', {});
  },

  'queue.unbind'(channel, fields) {
    channel.session.unbind(bindingOf(channel, fields));
    channel.replyOnceDefined(false, 'queue.unbind-ok', {});
  },

  'queue.purge'(channel, fields) {
    const { session } = channel;
    const queue = session.queueToTakeFrom(queueNameOf(channel, fields.queue), 'queue.purge');
    const messageCount = queue.purge();
    if (fields.noWait) return;
    const saved = queue.declaration.isDurable ? session.engine.barrier('purges') : undefined;
    channel.replyWhen(saved, () => channel.send('queue.purge-ok', { messageCount }));
  },

  'queue.delete'(channel, fields) {
    const messageCount = channel.session.deleteQueue(queueNameOf(channel, fields.queue), fields);
    channel.replyOnceDefined(fields.noWait, 'queue.delete-ok', { messageCount });
  },
};

/** An empty name stands for the queue that the channel declared last. */
export function queueNameOf(channel: Channel, given: string): string {
  const name = given === '' ? channel.lastDeclaredQueue : withoutLineBreaks(given);
  if (name === undefined) throw new BrokerError('NOT_FOUND', 'no previously declared queue');
  return name;
}

function declare(channel: Channel, name: string, fields: Fields<'queue.declare'>): Queue {
  if (fields.passive) {
    const queue = channel.session.queue(queueNameOf(channel, name));
    queue.markUsed();
    return queue;
  }
  return channel.session.declareQueue({
    name,
    isDurable: fields.durable,
    isExclusive: fields.exclusive,
    isAutoDelete: fields.autoDelete,
    arguments: fields.arguments,
  });
}

function bindingOf(channel: Channel, fields: Fields<'queue.unbind'>): BindingRequest {
  const destination = queueNameOf(channel, fields.queue);
  const key = fields.queue === '' && fields.routingKey === '' ? destination : fields.routingKey;
  return queueBinding(withoutLineBreaks(fields.exchange), destination, key, fields.arguments);
}
