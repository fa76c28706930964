import { BrokerError, messageOf } from '../../../src/base/errors.js';

export function fault(seed: number, where: string, cause: unknown): Error {
  return new Error(`fuzz seed ${seed}, ${where}: ${messageOf(cause)}`, { cause });
}

/** Gives nothing if the broker's code refuses the input with one of `replies`. Any other error is a fault. */
export function unlessRefused<T>(replies: string[], attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof BrokerError && replies.includes(error.reply)) return undefined;
    throw error;
  }
}
