import { BrokerError } from '../../../base/errors.js';
import type { Handlers } from './handlers.js';

export const channelHandlers: Handlers = {
  'channel.open'() {
    throw new BrokerError('CHANNEL_ERROR', "second 'channel.open' seen");
  },

  'channel.flow'(channel, { active }) {
    if (!active) throw new BrokerError('NOT_IMPLEMENTED', 'active=false');
    channel.send('channel.flow-ok', { active });
  },

  'channel.close'(channel) {
    channel.release();
    channel.replyWhen(channel.needsBarrierAtClose ? channel.session.engine.barrier() : undefined, () =>
      channel.finishClosing(),
    );
  },

  // It can arrive when both sides have closed the channel at once.
  'channel.close-ok'() {},

  // A leftover of AMQP 0-8 that some clients still send.
  'access.request'(channel) {
    channel.send('access.request-ok', { ticket: 1 });
  },
};
