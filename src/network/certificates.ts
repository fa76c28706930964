import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext, type Server, type TlsOptions } from 'node:tls';
import { messageOf, StartupError } from '../base/errors.js';

const HANDSHAKE_TIMEOUT_MS = 10_000;

export interface TlsSettings {
  tlsCert: string;
  tlsKey: string;
  tlsCa?: string;
  tlsClientCert: 'optional' | 'required';
}

type Pems = Record<'cert' | 'key', Buffer> & { ca?: Buffer };

/** The broker's certificate and the authority of its clients' ones, which can be replaced while it runs. */
export class Certificates {
  private readonly servers: Server[] = [];

  private constructor(
    private readonly settings: TlsSettings,
    private pems: Pems,
  ) {}

  static async load(settings: TlsSettings): Promise<Certificates> {
    return new Certificates(settings, await readPems(settings));
  }

  get expiresAt(): number {
    return Date.parse(new X509Certificate(this.pems.cert).validTo);
  }

  /** @param asksClients whether clients are asked for a certificate, if there is an authority to check it against */
  secure<S extends Server>(create: (options: TlsOptions) => S, asksClients: boolean): S {
    const requestCert = asksClients && this.pems.ca !== undefined;
    const rejectUnauthorized = requestCert && this.settings.tlsClientCert === 'required';
    const server = create({
      ...this.pems,
      requestCert,
      rejectUnauthorized,
      handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
    });
    // Node leaves the socket open when a handshake times out.
    server.on('tlsClientError', (_error, socket) => socket.destroy());
    this.servers.push(server);
    return server;
  }

  /** New connections get the new files. If those are unusable it throws, and the old ones stay. */
  async reload(): Promise<void> {
    this.pems = await readPems(this.settings);
    for (const server of this.servers) server.setSecureContext(this.pems);
  }
}

async function readPems({ tlsCert, tlsKey, tlsCa }: TlsSettings): Promise<Pems> {
  const cert = await attempt(`certificate ${tlsCert}`, () => readCertificate(tlsCert));
  const ca =
    tlsCa === undefined ? undefined : await attempt(`authority ${tlsCa}`, () => readCertificate(tlsCa));
  return attempt(`key ${tlsKey}`, async () => {
    const pems = { cert, ca, key: await readFile(tlsKey) };
    createSecureContext(pems);
    return pems;
  });
}

/** Checks the file here, because Node would accept one with no certificate in it as an empty authority. */
async function readCertificate(path: string): Promise<Buffer> {
  const pem = await readFile(path);
  if (!pem.includes('-----BEGIN ')) throw new Error('it is not in PEM format');
  new X509Certificate(pem);
  return pem;
}

function attempt<T>(what: string, read: () => Promise<T>): Promise<T> {
  return read().catch((cause) => {
    throw new StartupError('INVALID_OPTION', `cannot use the TLS ${what}: ${messageOf(cause)}`, { cause });
  });
}
