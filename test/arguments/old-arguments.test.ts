import { expect, test } from 'vitest';
import { QUEUE_ARGUMENTS } from '../../src/arguments/queue-arguments.js';
import { withoutRefusedNewArguments } from '../../src/broker/topology/old-arguments.js';
import { tableFromJson, tableToJson } from '../../src/message/field-json.js';

const CHECKED_BY_FIRST_RELEASE = [
  'x-expires',
  'x-message-ttl',
  'x-dead-letter-exchange',
  'x-dead-letter-routing-key',
  'x-max-length',
  'x-max-length-bytes',
  'x-max-priority',
  'x-overflow',
  'x-queue-mode',
  'x-single-active-consumer',
  'x-queue-type',
  'x-delivery-limit',
  'x-consumer-timeout',
];

// This fails for a new row of the table that lacks `addedIn`.
test.each([...QUEUE_ARGUMENTS.keys()].filter((name) => !CHECKED_BY_FIRST_RELEASE.includes(name)))(
  'a queue that was stored with a bad %s before that had a meaning keeps its older arguments',
  (name) => {
    const stored = tableFromJson({ 'x-max-length': 5, [name]: { bad: true } });
    expect(tableToJson(withoutRefusedNewArguments(stored))).toEqual({ 'x-max-length': 5 });
  },
);
