import type { TestProject } from 'vitest/node';
import { PROMPT_STATISTICS, startRabbitMq } from '../../test/support/rabbitmq.ts';
import { describeBroker, OTHER_VHOST } from './describe-broker.ts';

export default async function setup(project: TestProject) {
  const broker = await startRabbitMq({
    management: true,
    vhosts: [OTHER_VHOST],
    config: PROMPT_STATISTICS,
  });
  project.provide('broker', { ...(await describeBroker(broker.url, broker.httpUrl)), hasOtherVhost: true });
  return () => broker.stop();
}
