import type { BrokerError } from '../../base/errors.js';
import type { Broker } from '../../broker/broker.js';
import type { Vhost } from '../../broker/vhost.js';
import type { ConnectionLimit } from '../../network/connection-limit.js';
import { type IncomingConnection, ProtocolServer } from '../common/protocol-server.js';
import type { VhostState } from './connection.js';
import { MqttHandshake, type MqttHost } from './handshake.js';
import { PacketWriter } from './packet-writer.js';
import { RetainedMessages } from './retained.js';
import { Sessions } from './sessions.js';
import { WillPublisher } from './will.js';

type LoadingState = VhostState & { loaded?: Promise<void> };

/** Speaks MQTT 3.1, 3.1.1 and 5. */
export class MqttServer extends ProtocolServer implements MqttHost {
  /** Keyed by the object and not the name, since a vhost that is reopened after a failure is a new object. */
  private readonly states = new Map<Vhost, LoadingState>();

  constructor(
    broker: Broker,
    limit: ConnectionLimit,
    readonly defaultVhost: string,
  ) {
    super(broker, limit);
    // Sessions expire whether or not a client comes.
    const openAll = (): void => {
      for (const vhost of broker.vhosts.values())
        if (vhost.isRunning && !this.states.has(vhost)) this.open(vhost);
    };
    broker.watchers.add(openAll);
    openAll();
  }

  async stateOf(vhost: Vhost): Promise<VhostState> {
    const state = this.states.get(vhost) ?? this.open(vhost);
    state.loaded ??= state.retained.load();
    await state.loaded;
    return state;
  }

  override close(): Promise<void> {
    for (const { sessions } of this.states.values()) sessions.stop();
    return super.close();
  }

  protected serve(incoming: IncomingConnection): void {
    new MqttHandshake(new PacketWriter(), incoming, this);
  }

  /** The client's version is not known yet, so this is "server unavailable" in 3.1.1. */
  protected refusal(_reason: BrokerError): Buffer {
    return new PacketWriter().encode({ cmd: 'connack', sessionPresent: false, returnCode: 3 });
  }

  private open(vhost: Vhost): LoadingState {
    if (!vhost.isRunning) throw vhost.downError();
    for (const [other, { sessions }] of this.states) {
      if (!other.isRunning && this.states.delete(other)) sessions.stop();
    }
    const retained = new RetainedMessages(vhost);
    const wills = new WillPublisher(this.broker, vhost, retained);
    const sessions = new Sessions(vhost, (name) => this.broker.users.has(name), wills);
    // A stored will has to find the retained message that it replaces.
    const loaded = sessions.hasRetainedWill
      ? retained.load().then(() => vhost.engine.guard(() => sessions.start()))
      : void sessions.start();
    // A failure to load is reported to each client that connects.
    loaded?.catch(() => {});
    const state = { sessions, retained, loaded };
    this.states.set(vhost, state);
    return state;
  }
}
