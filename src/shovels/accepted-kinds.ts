import { BoundedCache } from '../base/bounded-cache.js';
import { exchangeOf, propertiesOf, type RawMessage } from '../client/message.js';
import { flagOf, Property } from '../message/properties.js';

const MOST_REMEMBERED = 10_000;
/** So that bodies which grow byte by byte do not each count as new. */
const SIZE_MARGIN = 1.0625;

/**
 * The sizes, exchanges and user ids that the destination has accepted. When RabbitMQ closes a channel over a
 * message, it drops the confirms of those before it, which then arrive twice. So a message of a new kind goes alone.
 */
export class AcceptedKinds {
  private largest = 0;
  private readonly exchanges = new BoundedCache<true>(MOST_REMEMBERED);
  private readonly userIds = new BoundedCache<true>(MOST_REMEMBERED);

  includes(message: RawMessage): boolean {
    if (message.body.length > this.largest * SIZE_MARGIN || !this.exchanges.get(exchangeOf(message)))
      return false;
    const userId = userIdOf(message);
    return userId === undefined || this.userIds.get(userId) === true;
  }

  add(message: RawMessage): void {
    const userId = userIdOf(message);
    this.largest = Math.max(this.largest, message.body.length);
    this.exchanges.set(exchangeOf(message), true);
    if (userId !== undefined) this.userIds.set(userId, true);
  }
}

function userIdOf(message: RawMessage): string | undefined {
  const hasOne = message.properties.readUInt16BE() & flagOf(Property.userId);
  return hasOne ? propertiesOf(message).text(Property.userId) : undefined;
}
