import assert from 'node:assert/strict';
import { Chunk } from '../../../src/base/chunk.js';
import { DeadLetterFormat } from '../../../src/engine/dead-letters/format.js';
import { messageView } from '../../../src/http/views/message-json.js';
import { withoutBlindCopies } from '../../../src/message/blind-copies.js';
import { encodeAddress } from '../../../src/message/content.js';
import { tableToJson } from '../../../src/message/field-json.js';
import { FieldTable } from '../../../src/message/field-table.js';
import { Message } from '../../../src/message/message.js';
import { MessageEditor } from '../../../src/message/message-editor.js';
import { HeadersRouter } from '../../../src/routing/headers-router.js';
import { Routing } from '../../../src/routing/routing.js';
import { unlessRefused } from './fault.js';
import { mutate } from './inputs/mutate.js';
import { KEYS, nameFrom, QUEUES } from './inputs/names.js';
import { anyProperties } from './inputs/properties.js';
import type { Random } from './inputs/random.js';
import { anyHeaders, isWellFormed } from './inputs/tables.js';
import type { Tally } from './tally.js';

const editor = new MessageEditor();
const BODY = Buffer.from('body');

/** Tables and properties are refused at the door, or else nothing that reads them later fails. */
export function tableCase(random: Random, tally: Tally): void {
  const damaged = random.pick(['table', 'table', 'properties', 'properties', 'nothing']);
  const headers = damaged === 'table' ? mutate(random, anyHeaders(random)) : anyHeaders(random);
  if (damaged !== 'properties') checkTable(headers);

  const properties = anyProperties(random, headers);
  const message = admit(random, damaged === 'properties' ? mutate(random, properties) : properties);
  tally.add(message ? 'accepted' : 'refused');
  if (!message) return;
  checkReadable(message);
  checkReadable(deadLetter(random, deadLetter(random, message)));
}

function checkTable(bytes: Buffer): void {
  const table = unlessRefused(['SYNTAX_ERROR'], () => FieldTable.decode(bytes));
  assert.equal(table !== undefined, isWellFormed(bytes), 'the decoder and a plain reading disagree');
  if (!table) return;
  assert(table.encode().equals(bytes), 'a table changed in transit');
  JSON.stringify([table.identity(), tableToJson(table)]);
}

/** The checks of a publish. */
function admit(random: Random, properties: Buffer): Message | undefined {
  const address = encodeAddress('x0', Buffer.from(nameFrom(random, KEYS)));
  const bytes = Buffer.concat([address, properties, BODY]);
  const message = unlessRefused(['SYNTAX_ERROR', 'PRECONDITION_FAILED'], () => {
    const received = Message.contiguous(new Chunk(bytes), address.length, properties.length, bytes.length);
    new Routing(received);
    return received;
  });
  if (!message) return undefined;
  assert(message.properties().encode().equals(properties), 'properties changed in transit');
  return withoutBlindCopies(message, editor);
}

function checkReadable(message: Message): void {
  const routing = new Routing(message);
  const headers = routing.headers();
  assert(isWellFormed(headers.encode()), 'a message has headers that a client could not read');
  assert(!headers.get('BCC'), 'a receiver would see BCC');
  assert(message.body().equals(BODY), 'the body changed');
  JSON.stringify(messageView(message, false, { encoding: 'auto' }));

  // Of headers with the same name, only the first counts.
  const criteria = headers.fields.filter(({ name, value }) => headers.get(name) === value);
  const router = new HeadersRouter<string>();
  const matches: string[] = [];
  router.add({ destination: 'own', routingKey: '', arguments: new FieldTable(criteria).without('x-match') });
  router.match(routing, matches);
  assert.equal(matches.length, 1, 'a message does not match a binding of its own headers');
}

function deadLetter(random: Random, content: Message): Message {
  const queue = random.pick(QUEUES);
  const reason = random.pick(['rejected', 'expired', 'maxlen', 'delivery_limit'] as const);
  const message = new DeadLetterFormat(queue, 'x1', random.pick([undefined, 'a.b'])).make(
    editor,
    content,
    reason,
    1_700_000_000_000,
  );
  const latest = FieldTable.fromValue(message.properties().headers.get('x-death')?.asArray()?.[0]);
  assert.equal(latest?.get('queue')?.asText(), queue, 'x-death does not start with this death');
  assert(Number(latest?.get('count')?.asInteger()) >= 1, 'a death is not counted');
  return message;
}
