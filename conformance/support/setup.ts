import type { TestProject } from 'vitest/node';
import { describeBroker, OTHER_VHOST } from './describe-broker.ts';

/** Points the suite at AMQP_URL and HTTP_URL, or else at a Leveret of its own. */
export default async function setup(project: TestProject) {
  if (process.env.AMQP_URL) {
    project.provide('broker', await describeBroker(process.env.AMQP_URL, process.env.HTTP_URL));
    return;
  }
  const { startBroker } = await import('../../src/index.ts');
  const broker = await startBroker({
    ephemeral: true,
    amqpPort: 0,
    httpPort: 0,
    vhosts: [OTHER_VHOST],
    logLevel: 'silent',
  });
  project.provide('broker', { ...(await describeBroker(broker.url, broker.httpUrl)), hasOtherVhost: true });
  return () => broker.close();
}
