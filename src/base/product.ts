import { createRequire } from 'node:module';
import { hostname } from 'node:os';

export const PRODUCT_NAME = 'Leveret';
export const PRODUCT_VERSION: string = createRequire(import.meta.url)('../../package.json').version;
export const NODE_NAME = `leveret@${hostname()}`;
/** The version of RabbitMQ whose management API this one follows. Tools choose what to ask by it. */
export const RABBITMQ_LEVEL = '4.0.0';
