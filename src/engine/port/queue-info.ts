import type { QueueSettings } from '../../arguments/queue-settings.js';
import type { Json } from '../../message/field-json.js';
import type { FieldTable } from '../../message/field-table.js';
import type { Traffic } from './traffic.js';

export interface QueueDeclaration {
  readonly name: string;
  readonly isDurable: boolean;
  readonly isAutoDelete: boolean;
  readonly arguments: FieldTable;
  /** The session that an exclusive queue belongs to. */
  readonly owner: object | undefined;
  /** The broker has parked a message here whose retries were used up. */
  readonly isParking?: boolean;
  readonly kept?: KeptSettings;
}

/** What a queue keeps from before policies were chosen as in RabbitMQ, because the new choice would drop messages. */
export interface KeptSettings {
  /** By policy key. Null stands for no value. */
  readonly values: Record<string, Json>;
  /** The policies that it had then. */
  readonly policy: string | undefined;
  readonly operatorPolicy: string | undefined;
}

/** What a queue is, apart from its messages and consumers. */
export interface QueueInfo {
  readonly id: number;
  readonly name: string;
  readonly declaration: QueueDeclaration;
  /** What its arguments and policies come to. */
  readonly settings: QueueSettings;
  readonly traffic: Traffic;
  /** An operator has stopped its deliveries. */
  readonly isPaused: boolean;
  readonly isDeleted: boolean;
}
