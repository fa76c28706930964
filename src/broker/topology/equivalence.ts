// A redeclare has to repeat what was declared, and its refusal says what differs.

import { meaningOf, QUEUE_ARGUMENTS } from '../../arguments/queue-arguments.js';
import { preconditionFailed } from '../../base/errors.js';
import type { QueueDeclaration } from '../../engine/port/queue-info.js';
import type { FieldTable } from '../../message/field-table.js';
import type { FieldValue } from '../../message/field-value.js';
import type { ExchangeDeclaration } from '../../routing/exchange.js';
import type { ExchangeType } from '../../routing/router.js';

export function assertSameQueue(
  received: QueueDeclaration,
  current: QueueDeclaration,
  subject: string,
): void {
  assertSame('durable', received.isDurable, current.isDurable, subject);
  assertSame('auto_delete', received.isAutoDelete, current.isAutoDelete, subject);
  for (const [name, { redeclare }] of QUEUE_ARGUMENTS) {
    const countIn = (declared: QueueDeclaration) => declared.arguments.get(name)?.asInteger() ?? 1;
    if (redeclare === 'may differ' || (redeclare === 'may be lower' && countIn(received) <= countIn(current)))
      continue;
    assertSameArgument(name, received.arguments, current.arguments, subject);
  }
}

export function assertSameExchange(
  received: ExchangeDeclaration,
  current: ExchangeDeclaration,
  { fixedArguments = [] }: ExchangeType,
  subject: string,
): void {
  assertSame('type', received.type, current.type, subject);
  assertSame('durable', received.isDurable, current.isDurable, subject);
  assertSame('auto_delete', received.isAutoDelete, current.isAutoDelete, subject);
  assertSame('internal', received.isInternal, current.isInternal, subject);
  for (const name of ['alternate-exchange', ...fixedArguments])
    assertSameArgument(name, received.arguments, current.arguments, subject);
}

function refuse(name: string, subject: string, received: string, current: string): never {
  throw preconditionFailed(
    `inequivalent arg '${name}' for ${subject}: received ${received} but current is ${current}`,
  );
}

function assertSame<T>(name: string, received: T, current: T, subject: string): void {
  if (received !== current) refuse(name, subject, `'${received}'`, `'${current}'`);
}

function assertSameArgument(
  name: string,
  receivedArgs: FieldTable,
  currentArgs: FieldTable,
  subject: string,
): void {
  const received = receivedArgs.get(name);
  const current = currentArgs.get(name);
  if (meaningOf(name, received) === meaningOf(name, current)) return;
  if (received && current && received.tag === current.tag)
    refuse(name, subject, `'${received}'`, `'${current}'`);
  refuse(name, subject, withType(received), withType(current));
}

function withType(value: FieldValue | undefined): string {
  return value ? `the value '${value}' of type '${value.typeName}'` : 'none';
}
