// Opens the stream to one end of a shovel.
import { readFile } from 'node:fs/promises';
import { connect as connectTcp, isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import type { User } from '../broker/access/users.js';
import type { Broker } from '../broker/broker.js';
import type { Peer } from '../broker/sessions/client.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import { LocalStream } from './local-stream.js';
import { localUser } from './local-user.js';

/** What shovels need of the node that they run on. */
export interface ShovelHost {
  readonly broker: Broker;
  /** Takes a stream as it would an AMQP socket. */
  accept(stream: Duplex, peer: Peer): void;
}

export async function dial(
  host: ShovelHost,
  shovel: ShovelRecord,
  role: 'source' | 'destination',
  uri: ShovelUri,
  chosen?: User,
): Promise<Duplex> {
  if (!uri.isLocal) return dialRemote(uri);
  const user = chosen ?? localUser(host.broker.users, shovel, role, uri);
  if (!host.broker.vhosts.has(uri.vhost) || !host.broker.rights.of(user, uri.vhost).hasVhost())
    throw new Error(`user '${user.name}' has no access to vhost '${uri.vhost}'`);
  const [near, far] = LocalStream.pair();
  const name = `shovel ${shovel.name} (${crypto.randomUUID().slice(0, 8)})`;
  host.accept(far, {
    name,
    host: 'local',
    port: 0,
    localHost: 'local',
    localPort: 0,
    isLoopback: true,
    user,
  });
  return near;
}

async function dialRemote({ host, port, isTls, options }: ShovelUri): Promise<Duplex> {
  if (!isTls) return connectTcp({ host, port, noDelay: true });
  const [ca, cert, key] = await Promise.all(
    ['cacertfile', 'certfile', 'keyfile'].map((option) => {
      const path = options.get(option);
      return path ? readFile(path) : undefined;
    }),
  );
  const servername = options.get('server_name_indication') ?? host;
  return connectTls({
    host,
    port,
    ca,
    cert,
    key,
    passphrase: options.get('password') ?? undefined,
    servername: isIP(servername) || servername === 'disable' ? undefined : servername,
    rejectUnauthorized: options.get('verify') !== 'verify_none',
  }).setNoDelay(true);
}
