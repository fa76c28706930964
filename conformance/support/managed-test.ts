import { test as base } from 'vitest';
import { Api } from './api.ts';
import { broker } from './broker.ts';
import type { Client } from './client.ts';
import { Tenant } from './tenant.ts';

interface Fixtures {
  /** The management API, as the suite's administrator. */
  api: Api;
  tenant: Tenant;
  /** The name of the tenant's vhost. */
  vhost: string;
  /** A second tenant. */
  neighbour: Tenant;
  /** The administrator's connection to the tenant's vhost. */
  client: Client;
}

async function useTenant({ api }, use) {
  const tenant = new Tenant(api);
  await api.put(`/vhosts/${tenant.vhost}`);
  await use(tenant);
  await tenant.remove();
}

/** For tests that need the management API. They are skipped if the run has none. */
export const test = base.extend<Fixtures>({
  api: async ({ skip }, use) => {
    skip(!broker.httpUrl, 'HTTP_URL is not set');
    await use(new Api(broker.httpUrl, { name: broker.user, password: broker.password }));
  },
  tenant: useTenant,
  neighbour: useTenant,
  vhost: ({ tenant }, use) => use(tenant.vhost),
  client: async ({ tenant }, use) => use(await tenant.connect()),
});
