import type { TestProject } from 'vitest/node';
import { PROMPT_STATISTICS, startRabbitMq } from '../../test/support/rabbitmq.ts';
import { describeBroker, OTHER_VHOST } from './describe-broker.ts';

/** RabbitMQ 4 has deprecated or lowered these. Leveret allows them as 3.x does, so the suite compares them too. */
const AS_IN_SERIES_3 = [
  'deprecated_features.permit.transient_nonexcl_queues = true',
  'deprecated_features.permit.global_qos = true',
  `max_message_size = ${128 * 1024 * 1024}`,
];

/** Starts the series that the project's name ends in. */
export default async function setup(project: TestProject) {
  const series = project.name.endsWith('4') ? 4 : 3;
  const broker = await startRabbitMq({
    series,
    management: true,
    vhosts: [OTHER_VHOST],
    config: [...PROMPT_STATISTICS, ...(series === 4 ? AS_IN_SERIES_3 : [])],
  });
  project.provide('broker', { ...(await describeBroker(broker.url, broker.httpUrl)), hasOtherVhost: true });
  return () => broker.stop();
}
