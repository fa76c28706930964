import { preconditionFailed } from '../../../base/errors.js';
import { PublisherConfirms } from '../channel/publisher-confirms.js';
import type { Handlers } from './handlers.js';

export const confirmHandlers: Handlers = {
  'confirm.select'(channel, { noWait }) {
    if (channel.transaction) throw preconditionFailed('cannot switch from tx to confirm mode');
    channel.confirms ??= new PublisherConfirms(channel);
    if (!noWait) channel.send('confirm.select-ok', {});
  },
};
