import { inject } from 'vitest';

export const broker = inject('broker');

type Outcomes<T> = { leveret: T; rabbitmq: T } | { leveret: T; rabbitmq3: T; rabbitmq4: T };

/** Marks a deliberate difference. Any product other than Leveret is held to what RabbitMQ of its version does. */
export function differs<T>(by: Outcomes<T>): T {
  if (broker.product === 'Leveret') return by.leveret;
  if ('rabbitmq' in by) return by.rabbitmq;
  return broker.version.startsWith('3.') ? by.rabbitmq3 : by.rabbitmq4;
}
