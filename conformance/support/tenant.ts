import { type Api, amqpUrlFor, FULL_RIGHTS, type Login, NO_RIGHTS } from './api.ts';
import { broker, differs } from './broker.ts';
import { Client } from './client.ts';
import { channelError } from './errors.ts';
import { Names, unique } from './names.ts';
import { type Handshake, RawConnection } from './raw-connection.ts';
import { until } from './wait.ts';

export type Rights = Partial<typeof FULL_RIGHTS>;

/** A vhost of one test's own, with the users and connections that the test makes. */
export class Tenant {
  readonly vhost = unique('conformance-v');
  readonly #users: string[] = [];
  readonly #clients: Client[] = [];
  readonly #connections: RawConnection[] = [];

  constructor(readonly api: Api) {}

  /** A name and password that no user has yet. */
  newLogin(): Login {
    const login = { name: unique('conformance-u'), password: unique('password') };
    this.#users.push(login.name);
    return login;
  }

  /** Makes a user. With `rights: null` it has no permissions here. */
  async user({ tags = '', rights = FULL_RIGHTS }: { tags?: string; rights?: Rights | null } = {}) {
    const login = this.newLogin();
    await this.api.put(`/users/${login.name}`, { password: login.password, tags });
    if (rights) await this.grant(login, rights);
    return login;
  }

  /** Replaces a user's permissions. A right that is left out allows nothing. */
  grant(login: Login, rights: Rights) {
    return this.api.put(`/permissions/${this.vhost}/${login.name}`, { ...NO_RIGHTS, ...rights });
  }

  async declare(...queues: string[]) {
    for (const queue of queues) await this.api.put(`/queues/${this.vhost}/${queue}`);
  }

  /** `kind` is `policies` or `operator-policies`. */
  policy(name: string, pattern: string, definition: object, more = {}, kind = 'policies') {
    return this.api.put(`/${kind}/${this.vhost}/${name}`, { pattern, definition, ...more });
  }

  async connect(login = this.api.login, clientProperties = {}) {
    const url = amqpUrlFor(broker.url, login, this.vhost);
    const client = await Client.connect(url, new Names(), clientProperties);
    this.#clients.push(client);
    return client;
  }

  async openRaw(login = this.api.login, options: Handshake = {}) {
    const connection = this.#dial();
    await connection.open({ ...this.#handshake(login), ...options });
    return connection.openChannel();
  }

  /** Makes a user with these rights, and opens a raw channel as that user. */
  async openWith(rights: Rights) {
    const user = await this.user({ rights });
    return { user, raw: await this.openRaw(user) };
  }

  /** The error that answers connection.open. */
  async refusedOpen(login = this.api.login, vhost = this.vhost) {
    const connection = this.#dial();
    await connection.sendOpen({ ...this.#handshake(login), vhost });
    return connection.control.error();
  }

  /** RabbitMQ takes note of a connection a moment after it opens or closes. */
  waitForConnections(count: number) {
    return until(`${count} connections to ${this.vhost}`, async () => {
      const connections = await this.api.get(`/vhosts/${this.vhost}/connections`);
      return connections.length === count && connections;
    });
  }

  /** The channel error for a missing right. */
  refused(login: Login, right: keyof Rights, kind: 'queue' | 'exchange', name: string) {
    const prefix = differs({ leveret: `${right} `, rabbitmq3: '', rabbitmq4: `${right} ` });
    const resource = `${kind} '${name}' in vhost '${this.vhost}'`;
    return channelError(403, `${prefix}access to ${resource} refused for user '${login.name}'`);
  }

  async remove() {
    for (const connection of this.#connections) connection.destroy();
    await Promise.all(this.#clients.map((client) => client.close()));
    // The test may have deleted them itself.
    await this.api.request('DELETE', `/vhosts/${this.vhost}`);
    for (const name of this.#users) await this.api.request('DELETE', `/users/${name}`);
  }

  #dial() {
    const connection = new RawConnection();
    this.#connections.push(connection);
    return connection;
  }

  #handshake(login: Login) {
    return { vhost: this.vhost, response: `\0${login.name}\0${login.password}` };
  }
}
