import { BrokerError } from '../../../base/errors.js';
import type { Channel } from '../channel/channel.js';
import type { Fields, Method, MethodName } from '../codec/method-table.js';
import { basicHandlers } from './basic.js';
import { channelHandlers } from './channel.js';
import { confirmHandlers } from './confirm.js';
import { exchangeHandlers } from './exchange.js';
import type { Handlers } from './handlers.js';
import { queueHandlers } from './queue.js';
import { txHandlers } from './tx.js';

const HANDLERS: Handlers = {
  ...channelHandlers,
  ...exchangeHandlers,
  ...queueHandlers,
  ...basicHandlers,
  ...confirmHandlers,
  ...txHandlers,
};

export function handleMethod(channel: Channel, { name, fields }: Method): void {
  callHandler(channel, name, fields);
}

function callHandler<Name extends MethodName>(channel: Channel, name: Name, fields: Fields<Name>): void {
  const handler: Handlers[Name] = HANDLERS[name];
  if (!handler)
    throw new BrokerError('COMMAND_INVALID', `unexpected method ${name} on channel ${channel.number}`);
  handler(channel, fields);
}
