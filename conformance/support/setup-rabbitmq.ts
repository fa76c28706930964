import type { TestProject } from 'vitest/node';
import { startRabbitMq } from '../../test/support/rabbitmq.ts';
import { describeBroker, OTHER_VHOST } from './describe-broker.ts';

export default async function setup(project: TestProject) {
  const broker = await startRabbitMq({ vhosts: [OTHER_VHOST] });
  project.provide('broker', { ...(await describeBroker(broker.url)), hasOtherVhost: true });
  return () => broker.stop();
}
