import { randomBytes } from 'node:crypto';

export const RESERVED_PREFIX = 'amq.';
export const REPLY_TO = 'amq.rabbitmq.reply-to';
/** MQTT's retained messages. No policy reaches it. */
export const RETAINED_QUEUE = 'amq.mqtt.retained';
/** Of the queues in which shovels park messages. No policy reaches them. */
export const SHOVEL_PARKING_PREFIX = 'amq.shovel.';
export const TRACE_EXCHANGE = 'amq.rabbitmq.trace';

/** Of the hidden queue in which a delayed exchange keeps its messages. */
export function delayQueueName(exchange: string): string {
  return `${RESERVED_PREFIX}delayed.${exchange}`;
}

export function generatedName(prefix: string): string {
  return prefix + randomBytes(16).toString('base64url');
}

/** RabbitMQ drops line breaks from names, which scripts tend to leave on. */
export function withoutLineBreaks(name: string): string {
  return name.replace(/[\r\n]/g, '');
}
