import type { Violation } from './checker/facts.js';
import type { Client } from './client.js';
import type { Random } from './random.js';
import type { Victim } from './victims/victim.js';

/** Traffic, and the judge of what comes of it. */
export interface Trial {
  readonly violations: Violation[];
  readonly confirmed: number;
  /** An audit empties the queues, so the restarts without one are what carries a backlog through many kills. */
  readonly auditChance: number;
  /** How long a life lasts: both for so many confirms, so that a slow machine does the same work, and so long. */
  life(random: Random): { confirms: number; ms: number };
  declare(url: string): Promise<void>;
  /** Starts clients that go on until the broker cuts them off. */
  work(url: string, random: Random): Promise<Client[]>;
  /** Call once the clients of the last life have heard all that they will. */
  restarted(mayBeHandedOver?: boolean): void;
  audit(victim: Pick<Victim, 'url' | 'httpUrl'>): Promise<void>;
  summary(): string;
}
