import type { Logger } from 'pino';
import type { Chunk } from '../../../base/chunk.js';
import { BrokerError } from '../../../base/errors.js';
import type { Broker } from '../../../broker/broker.js';
import type { Peer } from '../../../broker/sessions/client.js';
import type { FieldTable } from '../../../message/field-table.js';
import type { ConnectionFacts } from '../../common/base-connection.js';
import { asRefusal } from '../../common/refusal.js';
import { FRAME_MAX, FrameType, MIN_FRAME_MAX } from '../codec/frame.js';
import { readMethodId } from '../codec/hot-methods.js';
import { decodeMethod } from '../codec/method-codec.js';
import { type Fields, type Method, methodId } from '../codec/method-table.js';
import { closeFields } from './close-reason.js';
import type { FrameEndpoint, FrameTransport } from './frame-transport.js';
import { type ClientCapabilities, readClientCapabilities } from './peer-properties.js';
import { logInWith, mechanismsFor } from './sasl.js';

const CONNECTION_OPEN = methodId('connection.open');
const OFFER = { channelMax: 2047, frameMax: FRAME_MAX, heartbeat: 60 };

/** The result of an AMQP handshake. */
export interface Agreement extends ConnectionFacts {
  readonly capabilities: ClientCapabilities;
}

type Login = Pick<Agreement, 'user' | 'capabilities' | 'mechanism' | 'properties'>;

type Step =
  | { expects: 'connection.start-ok' }
  | { expects: 'connection.tune-ok'; login: Login }
  | { expects: 'connection.open'; login: Login; tuning: Agreement['tuning'] };

/** From connection.start to connection.open. */
export class Handshake implements FrameEndpoint {
  private step: Step = { expects: 'connection.start-ok' };
  private currentMethod = 0;

  constructor(
    private readonly transport: FrameTransport,
    private readonly broker: Broker,
    private readonly peer: Peer,
    private readonly logger: Logger,
    private readonly onAgreed: (agreement: Agreement) => void,
  ) {}

  start(serverProperties: FieldTable): void {
    this.transport.output().method(0, 'connection.start', {
      versionMinor: 9,
      serverProperties,
      mechanisms: Buffer.from(mechanismsFor(this.peer)),
      locales: Buffer.from('en_US'),
    });
  }

  onFrame(type: number, channel: number, chunk: Chunk, start: number, end: number): boolean {
    if (type === FrameType.heartbeat) return true;
    if (type !== FrameType.method || channel !== 0) {
      throw new BrokerError('UNEXPECTED_FRAME', `expected '${this.step.expects}'`);
    }
    this.currentMethod = readMethodId(chunk, start, end);
    this.advance(decodeMethod(chunk.bytes, start, end));
    return true;
  }

  onBadStream(error: unknown): void {
    const refusal = asRefusal(error, this.logger);
    this.transport.output().method(0, 'connection.close', closeFields(refusal, this.currentMethod));
    this.hangUp(refusal.message);
  }

  refuseOpen(error: unknown): void {
    this.currentMethod = CONNECTION_OPEN;
    this.onBadStream(error);
  }

  private advance({ name, fields }: Method): void {
    const { step } = this;
    if (name === 'connection.close') {
      this.transport.output().method(0, 'connection.close-ok', {});
      this.transport.endAfterPeer();
    } else if (name === 'connection.start-ok' && step.expects === name) {
      const endPause = this.transport.pauseReading();
      this.logIn(fields)
        .catch((error) => this.onBadStream(error))
        .finally(endPause);
    } else if (name === 'connection.tune-ok' && step.expects === name) this.tune(step.login, fields);
    else if (name === 'connection.open' && step.expects === name) {
      this.onAgreed({
        ...step.login,
        tuning: step.tuning,
        vhost: fields.virtualHost,
        peer: this.peer,
        protocol: 'AMQP 0-9-1',
      });
    } else throw new BrokerError('COMMAND_INVALID', `expected '${step.expects}'`);
  }

  private async logIn(startOk: Fields<'connection.start-ok'>): Promise<void> {
    const { clientProperties: properties, mechanism, response } = startOk;
    const capabilities = readClientCapabilities(properties);
    const user = await logInWith(mechanism, response, this.peer, this.broker.logins);
    if (!('refusal' in user)) {
      this.step = { expects: 'connection.tune-ok', login: { user, capabilities, mechanism, properties } };
      this.transport.output().method(0, 'connection.tune', OFFER);
      return;
    }
    if (capabilities.wantsLoginFailure) {
      const text = `Login was refused using authentication mechanism ${mechanism}. For details see the broker logfile.`;
      const fields = closeFields(new BrokerError('ACCESS_REFUSED', text), 0);
      this.transport.output().method(0, 'connection.close', fields);
    }
    this.hangUp(user.refusal, user.user);
  }

  private tune(login: Login, tuning: Agreement['tuning']): void {
    const { channelMax, frameMax } = tuning;
    if (channelMax === 0 || channelMax > OFFER.channelMax) {
      this.hangUp(`channel_max ${channelMax} is not from 1 to ${OFFER.channelMax}`);
    } else if (frameMax < MIN_FRAME_MAX || frameMax > OFFER.frameMax) {
      this.hangUp(`frame_max ${frameMax} is not from ${MIN_FRAME_MAX} to ${OFFER.frameMax}`);
    } else this.step = { expects: 'connection.open', login, tuning };
  }

  private hangUp(reason: string, user?: string): void {
    this.logger.warn({ user, reason }, 'connection refused');
    this.transport.end();
  }
}
