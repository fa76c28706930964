// Where the ends of shovels are, and whether two are the same place.
import { cutText } from '../base/cut-text.js';
import { preconditionFailed } from '../base/errors.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import { parkingNameOf } from './shovel-parking.js';
import { type ShovelSettings, soleQueueOf } from './shovel-shape.js';
import type { ShovelUri } from './shovel-uri.js';

/** For what a shovel makes at its source. An edit does not change it. */
export function ownName({ name, id }: ShovelRecord): string {
  return `shovel.${cutText(name, 200)}.${id.slice(-12)}`;
}

/** Whether both lists have the same vhost at the same address. Two addresses may still lead to one broker. */
export function sharePlace(some: readonly ShovelUri[], others: readonly ShovelUri[]): boolean {
  const places = new Set(some.map(({ place }) => place));
  return others.some(({ place }) => places.has(place));
}

/** Refuses a shovel that would take its own messages again and again. */
export function assertNoLoop(settings: ShovelSettings, vhost: string, name: string): void {
  const { source, destination } = settings;
  const isHere = source.uris.some((uri) => uri.isLocal && uri.vhost === vhost);
  if (isHere && source.queue === parkingNameOf(name))
    throw preconditionFailed('the source of a shovel cannot be its own parking queue');
  if (sharePlace(source.uris, destination.uris) && leadsBack(settings))
    throw preconditionFailed('the source and the destination of a shovel must differ');
}

function leadsBack({ source, destination, deleteAfter }: ShovelSettings): boolean {
  const { queue, exchange, key } = destination;
  if (source.queue !== undefined) {
    // With no destination, a message takes the way by which it came. That may have changed, so one pass is allowed.
    const isUnaddressed = queue === undefined && exchange === undefined && key === undefined;
    return isUnaddressed ? deleteAfter === 'never' : soleQueueOf(destination) === source.queue;
  }
  if (queue !== undefined || (exchange ?? source.exchange) !== source.exchange) return false;
  return (
    key === undefined || key === (source.key ?? '') || source.key === '#' || source.exchange === 'amq.fanout'
  );
}
