import { inject } from 'vitest';

export const broker = inject('broker');

/** Marks a deliberate difference. Any product other than Leveret is held to what RabbitMQ does. */
export function differs<T>(by: { leveret: T; rabbitmq: T }): T {
  return broker.product === 'Leveret' ? by.leveret : by.rabbitmq;
}
