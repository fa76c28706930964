import type { Channel } from '../channel/channel.js';
import type { Fields, MethodName } from '../codec/method-table.js';

/** What each method of one AMQP class does. A handler refuses by throwing a `BrokerError`. */
export type Handlers = { [Name in MethodName]?: (channel: Channel, fields: Fields<Name>) => void };
