import { ForgetfulMap } from '../base/forgetful-map.js';
import { flagOf, Property } from '../message/properties.js';
import { type Parcel, propertiesOf } from './parcel.js';

const MOST_REMEMBERED = 10_000;
/** So that bodies which grow byte by byte do not each count as new. */
const SIZE_MARGIN = 1.0625;

/**
 * The sizes, exchanges and user ids that the destination has accepted. When RabbitMQ closes a channel over a
 * message, it drops the confirms of those before it, which then arrive twice. So a message of a new kind goes alone.
 */
export class Precedents {
  private largest = 0;
  private readonly exchanges = new ForgetfulMap<true>(MOST_REMEMBERED);
  private readonly userIds = new ForgetfulMap<true>(MOST_REMEMBERED);

  cover(parcel: Parcel): boolean {
    if (parcel.body.length > this.largest * SIZE_MARGIN || !this.exchanges.get(parcel.exchange)) return false;
    const userId = userIdOf(parcel);
    return userId === undefined || this.userIds.get(userId) === true;
  }

  add(parcel: Parcel): void {
    const userId = userIdOf(parcel);
    this.largest = Math.max(this.largest, parcel.body.length);
    this.exchanges.set(parcel.exchange, true);
    if (userId !== undefined) this.userIds.set(userId, true);
  }
}

function userIdOf(parcel: Parcel): string | undefined {
  const hasOne = parcel.properties.readUInt16BE() & flagOf(Property.userId);
  return hasOne ? propertiesOf(parcel).text(Property.userId) : undefined;
}
