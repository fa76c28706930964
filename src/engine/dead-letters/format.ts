import type { Content } from '../../message/content.js';
import { Literal } from '../../message/literal.js';
import type { Message } from '../../message/message.js';
import type { MessageEditor } from '../../message/message-editor.js';
import { Property } from '../../message/properties.js';
import { ABSENT, afterField } from '../../message/raw-fields.js';
import type { ParkingPlace } from '../port/parking.js';
import type { DeathReason } from '../port/tracer.js';
import { CC, REASONS, writeHistory, X_DEATH } from './death-history.js';

export const FIRST_DEATH = deathHeaders('first');
export const LAST_DEATH = deathHeaders('last');
/** The names and fixed-size values of the headers that a death adds, and an expiration. */
const FIXED_SIZE = 600;

/** Makes one queue's dead letters. */
export class DeadLetterFormat {
  /** The queue that its letters go straight to, which is made if it is missing. */
  parksIn: ParkingPlace | undefined = undefined;

  private readonly queue: Literal;
  private readonly encodedExchange: Literal;
  private readonly routingKey: Literal | undefined;
  private readonly replaced: Literal[] = [X_DEATH, ...Object.values(LAST_DEATH)];

  /** @param routingKey replaces the message's own keys, if given */
  constructor(
    readonly queueName: string,
    readonly exchange: string,
    routingKey: string | undefined,
  ) {
    this.queue = Literal.text(queueName);
    this.encodedExchange = Literal.short(exchange);
    this.routingKey = routingKey === undefined ? undefined : Literal.short(routingKey);
    if (this.routingKey) this.replaced.push(CC);
  }

  static parking(queue: string, parksIn: ParkingPlace): DeadLetterFormat {
    return Object.assign(new DeadLetterFormat(queue, '', parksIn.name), { parksIn });
  }

  /** The message that goes to the dead-letter exchange, with this death added to its history. */
  make(out: MessageEditor, content: Content, reason: DeathReason, time: number): Message {
    const { chunk, addressStart, addressEnd, headersEnd } = content;
    out.begin(content, this.mostAdded(content)).literal(this.encodedExchange);
    if (this.routingKey) out.literal(this.routingKey);
    else out.copy(chunk, chunk.afterShortText(addressStart), addressEnd);

    const headers = out.beginProperty(content, Property.headers).open();
    for (let at = content.headersStart; at < headersEnd; at = afterField(chunk, at)) {
      if (!this.replaced.some((name) => name.isAt(chunk, at))) out.copy(chunk, at, afterField(chunk, at));
    }
    writeHistory(out, content, this.queue, REASONS[reason], time);
    this.writeDeath(out, content, FIRST_DEATH, REASONS[reason]);
    this.writeDeath(out, content, LAST_DEATH, REASONS[reason]);
    return out.close(headers).finish(content, Property.headers, Property.expiration);
  }

  private writeDeath(out: MessageEditor, content: Content, names: typeof LAST_DEATH, reason: Literal): void {
    const needs = (name: Literal): boolean => names === LAST_DEATH || content.findHeader(name) === ABSENT;
    if (needs(names.exchange))
      out.literal(names.exchange).shortTextAsValue(content.chunk, content.addressStart);
    if (needs(names.queue)) out.literal(names.queue).literal(this.queue);
    if (needs(names.reason)) out.literal(names.reason).literal(reason);
  }

  /** The queue and the old address are written three times, and the CC header once more. */
  private mostAdded(content: Content): number {
    const newAddress = this.encodedExchange.size + (this.routingKey?.size ?? 0);
    return FIXED_SIZE + newAddress + 3 * (this.queue.size + content.addressSize) + content.propertiesSize;
  }
}

function deathHeaders(which: 'first' | 'last') {
  const named = (detail: string) => Literal.short(`x-${which}-death-${detail}`);
  return { exchange: named('exchange'), queue: named('queue'), reason: named('reason') };
}
