import type { IConnackPacket, IConnectPacket } from 'mqtt-packet';
import type { Chunk } from '../../base/chunk.js';
import { BrokerError } from '../../base/errors.js';
import { generatedName } from '../../broker/topology/names.js';
import type { Vhost } from '../../broker/vhost.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { LARGEST_CONNECT, PacketHandshake } from '../common/packet-handshake.js';
import { INCOMPLETE, STALLED } from '../common/packet-transport.js';
import type { IncomingConnection } from '../common/protocol-server.js';
import { LARGEST_PACKET, MqttConnection, type VhostState } from './connection.js';
import { PacketReader, PacketType } from './packet-reader.js';
import type { PacketWriter } from './packet-writer.js';
import { MqttError, protocolError, Reason, reasonOf, refusalOf } from './reasons.js';
import { LONGEST_CLIENT_ID, NEVER_EXPIRES } from './session.js';
import type { UserProperty } from './user-properties.js';
import { willRequestOf } from './will.js';

const LARGEST_WINDOW = 1000;
const VERSIONS: Record<number, string> = { 3: 'MQTT 3.1', 4: 'MQTT 3.1.1', 5: 'MQTT 5.0' };

/** The limits that a CONNACK announces. Every other optional feature is supported. */
const LIMITS = { topicAliasMaximum: 0, maximumPacketSize: LARGEST_PACKET };

export interface MqttHost {
  readonly defaultVhost: string;
  stateOf(vhost: Vhost): Promise<VhostState>;
}

/** From the first byte to the CONNECT. */
export class MqttHandshake extends PacketHandshake<PacketWriter> {
  private readonly reader = new PacketReader(4);

  constructor(
    writer: PacketWriter,
    incoming: IncomingConnection,
    private readonly host: MqttHost,
  ) {
    super(writer, incoming);
  }

  read(chunk: Chunk, start: number, end: number): number {
    if (chunk.view.getUint8(start) !== PacketType.connect << 4)
      throw protocolError('the first packet must be a CONNECT');
    const after = this.reader.measure(chunk, start, end, LARGEST_CONNECT);
    if (after === undefined) return INCOMPLETE;
    const { bodyStart } = this.reader;
    this.noteVersion(chunk.bytes.subarray(bodyStart, after));
    const packet = this.reader.decode(chunk, start, after) as IConnectPacket;
    if (this.forwardIfRemote('mqtt', this.splitLogin(packet.username).vhostName) === 'forwarded')
      return STALLED;
    const ofWill = packet.will?.properties?.userProperties
      ? this.reader.userPropertiesOfWill(chunk, bodyStart, after)
      : [];
    this.open(this.connect(packet, ofWill));
    return after;
  }

  /** Before MQTT 5, a CONNECT that breaks the rules gets no answer [MQTT-3.1.4-1]. */
  protected sendRefusal(error: BrokerError): void {
    const writer = this.transport.output();
    const isUnanswered =
      writer.version < 5 && [Reason.malformed, Reason.protocolError].includes(reasonOf(error) as never);
    if (!isUnanswered) writer.packet(refusalOf(error));
  }

  /** Reads the version before the packet is decoded, so that a refusal can use it. A bridge sets the top bit. */
  private noteVersion(body: Buffer): void {
    const version = body.length > 2 ? body[2 + body.readUInt16BE()] : undefined;
    if (version === undefined) return;
    if (!VERSIONS[version & 0x7f])
      throw new MqttError(Reason.unsupportedVersion, `MQTT version ${version} is not supported`);
    this.transport.output().version = version & 0x7f;
  }

  private async connect(packet: IConnectPacket, userPropertiesOfWill: UserProperty[]): Promise<void> {
    const { transport, incoming } = this;
    const { version } = transport.output();
    const { clean: isClean = false, keepalive = 0, properties = {} } = packet;
    const { receiveMaximum = LARGEST_WINDOW, maximumPacketSize = Number.POSITIVE_INFINITY } = properties;
    if (properties.authenticationMethod !== undefined)
      throw new MqttError(Reason.badAuthMethod, 'enhanced authentication is not supported');
    if (receiveMaximum === 0 || maximumPacketSize === 0) throw protocolError('a maximum must not be zero');
    const clientId = clientIdOf(packet, version);
    const will = packet.will && willRequestOf(packet.will, userPropertiesOfWill);

    const { vhostName, username } = this.splitLogin(packet.username);
    const { user, mechanism } = await this.logIn(username, packet.password);
    const vhost = incoming.broker.vhosts.get(vhostName);
    if (!vhost || !incoming.broker.rights.of(user, vhostName).hasVhost())
      throw new BrokerError('NOT_ALLOWED', `access to vhost '${vhostName}' refused for user '${user.name}'`);
    const state = await vhost.engine.whileRunning(this.host.stateOf(vhost));
    if (!vhost.isRunning) throw vhost.downError();

    const assigned = packet.clientId === '' && { assignedClientIdentifier: clientId };
    state.sessions.takeOverClientId(user.name, clientId);
    const agreement = {
      user,
      mechanism,
      vhost: vhostName,
      peer: incoming.peer,
      protocol: VERSIONS[version] as string,
      properties: FieldTable.of({
        client_id: FieldValue.text(clientId),
        connection_name: FieldValue.text(clientId),
      }),
      tuning: { channelMax: 0, frameMax: 0, heartbeat: keepalive },
      version,
      clientId,
      isClean,
      expiry: version === 5 ? (properties.sessionExpiryInterval ?? 0) : isClean ? 0 : NEVER_EXPIRES,
      window: Math.min(receiveMaximum, LARGEST_WINDOW),
      largestPacket: maximumPacketSize,
      will,
      accept: (isPresent: boolean): IConnackPacket => ({
        cmd: 'connack',
        sessionPresent: isPresent && version > 3,
        reasonCode: 0,
        returnCode: 0,
        properties: { ...LIMITS, ...assigned },
      }),
    };
    await new MqttConnection(transport, agreement, incoming, state).start();
  }

  /** `vhost:user`, cut at the last colon as RabbitMQ does. If there is no such vhost, all of it is the user. */
  private splitLogin(login: string | undefined): { vhostName: string; username: string | undefined } {
    const [, vhostName = '', username] = /^(.+):([^:]*)$/s.exec(login ?? '') ?? [];
    return this.incoming.broker.vhosts.has(vhostName)
      ? { vhostName, username }
      : { vhostName: this.host.defaultVhost, username: login };
  }
}

function clientIdOf({ clientId, clean }: IConnectPacket, version: number): string {
  if (clientId === '' && (clean || version === 5)) return generatedName('leveret-');
  if (clientId !== '' && Buffer.byteLength(clientId) <= LONGEST_CLIENT_ID && !/[\0\ufffd]/.test(clientId))
    return clientId;
  throw new MqttError(Reason.badClientId, `a client id must be 1 to ${LONGEST_CLIENT_ID} bytes of UTF-8`);
}
