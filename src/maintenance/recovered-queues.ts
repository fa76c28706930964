import { encodeArguments, type StoredQueue } from '../broker/topology/stored-definitions.js';
import { parkingQueueName } from '../engine/port/parking.js';
import { FieldTable } from '../message/field-table.js';
import { FieldValue } from '../message/field-value.js';
import { FORMAT_VERSION } from '../storage/folder/folder-layout.js';

/**
 * The queues that a repair makes for messages whose queue has lost its definition.
 * @param lettersId for a second queue, if there are held dead letters: they can leave only by dead-lettering
 */
export function recoveredQueues(id: number, lettersId: number | undefined): StoredQueue[] {
  const name = `recovered-${id}`;
  if (lettersId === undefined) return [definition(id, name, FieldTable.EMPTY)];
  const letters = definition(lettersId, parkingQueueName(name), FieldTable.EMPTY);
  const toLetters = FieldTable.of({
    'x-dead-letter-exchange': FieldValue.text(''),
    'x-dead-letter-routing-key': FieldValue.text(letters.name),
  });
  return [definition(id, name, toLetters), letters];
}

function definition(id: number, name: string, args: FieldTable): StoredQueue {
  return {
    kind: 'queue',
    id,
    name,
    isPaused: false,
    isAutoDelete: false,
    arguments: encodeArguments(args),
    format: FORMAT_VERSION,
  };
}
