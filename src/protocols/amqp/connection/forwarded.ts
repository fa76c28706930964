// An AMQP client names its vhost last, so the node that it called does the handshake, and the leader the rest.

import { BrokerError } from '../../../base/errors.js';
import { type CarriedUser, carriedUser, carry } from '../../../broker/access/users.js';
import { decodeArguments, encodeArguments } from '../../../broker/topology/stored-definitions.js';
import { Framing } from '../../common/framing.js';
import type { IncomingConnection } from '../../common/protocol-server.js';
import { FRAME_HEAD_SIZE, FRAME_OVERHEAD, FrameType } from '../codec/frame.js';
import { methodId } from '../codec/method-table.js';
import { encodeClose } from './close-reason.js';
import type { Agreement } from './handshake.js';
import { readClientCapabilities } from './peer-properties.js';

const CLOSE_METHODS = [methodId('connection.close'), methodId('connection.close-ok')];

interface Agreed extends Pick<Agreement, 'vhost' | 'protocol' | 'mechanism' | 'tuning'> {
  user: CarriedUser;
  properties: string;
}

export function encodeAgreement({ vhost, protocol, mechanism, tuning, user, properties }: Agreement): Agreed {
  return { vhost, protocol, mechanism, tuning, user: carry(user), properties: encodeArguments(properties) };
}

export function decodeAgreement({ agreed, broker, peer }: IncomingConnection): Agreement {
  const settled = agreed as Agreed;
  const user = carriedUser(settled.user, broker.users);
  if (!user) throw new BrokerError('NOT_ALLOWED', `user '${settled.user.name}' is deleted`);
  const properties = decodeArguments(settled.properties);
  return { ...settled, user, peer, properties, capabilities: readClientCapabilities(properties) };
}

/** Finds the frames that a leader sends, so that its client can be sent a close with 320 if the link is lost. */
export class RelayedFrames extends Framing {
  private isClosing = false;

  override closeFrame(): Buffer | undefined {
    return this.isClosing
      ? undefined
      : encodeClose(new BrokerError('CONNECTION_FORCED', "the way to the vhost's leader is lost"));
  }

  protected endOfFrame(bytes: Buffer, start: number): number {
    if (start + FRAME_HEAD_SIZE > bytes.length) return start + FRAME_HEAD_SIZE;
    const end = start + bytes.readUInt32BE(start + 3) + FRAME_OVERHEAD;
    if (end <= bytes.length && bytes[start] === FrameType.method && bytes.readUInt16BE(start + 1) === 0)
      this.isClosing ||= CLOSE_METHODS.includes(bytes.readUInt32BE(start + FRAME_HEAD_SIZE));
    return end;
  }
}
