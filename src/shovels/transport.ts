// Opens the stream to one end of a shovel.
import type { Duplex } from 'node:stream';
import { readPemFiles } from '../base/pem-files.js';
import type { User } from '../broker/access/users.js';
import type { Broker } from '../broker/broker.js';
import type { Peer } from '../broker/sessions/client.js';
import type { ShovelRecord } from '../broker/vhost-record.js';
import type { Address } from '../client/socket.js';
import type { ShovelUri } from '../definitions/shovel-uri.js';
import type { Role } from './link.js';
import { LocalStream } from './local-stream.js';
import { localUser } from './local-user.js';

/** What shovels need of the node that they run on. */
export interface ShovelHost {
  readonly broker: Broker;
  /** Takes a stream as it would an AMQP socket. */
  accept(stream: Duplex, peer: Peer): void;
}

/** Gives the address of a remote end, or for a local one a stream that this broker has accepted. */
export async function transportTo(
  host: ShovelHost,
  shovel: ShovelRecord,
  role: Role,
  uri: ShovelUri,
  chosen?: User,
): Promise<Address | Duplex> {
  if (!uri.isLocal) return addressOf(uri);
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

async function addressOf({ host, port, isTls, options }: ShovelUri): Promise<Address> {
  if (!isTls) return { host, port };
  const paths = { ca: options.get('cacertfile'), cert: options.get('certfile'), key: options.get('keyfile') };
  const servername = options.get('server_name_indication') ?? host;
  const tls = {
    ...(await readPemFiles(paths)),
    passphrase: options.get('password') ?? undefined,
    servername: servername === 'disable' ? '' : servername,
    rejectUnauthorized: options.get('verify') !== 'verify_none',
  };
  return { host, port, tls };
}
