// Tells one death of a message from another, so that a deduplicating queue takes each of its dead letters back once.
import { randomInt } from 'node:crypto';
import type { Content } from '../../message/content.js';
import { headerKey } from '../../message/keys.js';
import { Literal } from '../../message/literal.js';
import type { MessageEditor } from '../../message/message-editor.js';
import { ABSENT, textAt } from '../../message/raw-fields.js';
import { deathsIn, X_DEATH } from './death-history.js';
import { FIRST_DEATH, LAST_DEATH } from './format.js';

/** A plain number, since STOMP and MQTT clients never see the tables of x-death. */
const DEATH_ID = Literal.short('x-death-id');
const NEVER_ENQUEUED = 0;

export function withNewDeathId(editor: MessageEditor, content: Content): Content {
  return editor.withNumberHeader(content, DEATH_ID, randomInt(NEVER_ENQUEUED + 1, 2 ** 48));
}

/** A refused message left no id in the queue, so it comes back as what it was: its publisher may have repeated it. */
export function asRefused(editor: MessageEditor, content: Content): Content {
  const hasDied = content.findHeader(X_DEATH) !== ABSENT || content.findHeader(DEATH_ID) !== ABSENT;
  return hasDied ? content : editor.withNumberHeader(content, DEATH_ID, NEVER_ENQUEUED);
}

/** Names the death that the message returns from. Gives nothing if it has not died in this queue. */
export function deathKey(content: Content, queue: string): string | undefined {
  const id = headerKey(content, DEATH_ID);
  // It has no id if the queue did not deduplicate when it died.
  if (id === undefined) return deathsIn(content, queue);
  return id !== `${NEVER_ENQUEUED}` && hasDiedIn(content, queue) ? id : undefined;
}

export function hasDiedIn(content: Content, queue: string): boolean {
  const isNamedIn = (header: Literal): boolean => textAt(content.chunk, content.findHeader(header)) === queue;
  return (
    isNamedIn(LAST_DEATH.queue) || isNamedIn(FIRST_DEATH.queue) || deathsIn(content, queue) !== undefined
  );
}
