import { expect } from 'vitest';

// What Api.answer() should give.

export const CREATED = { status: 201, body: '' };
export const NO_CONTENT = { status: 204, body: '' };
export const NOT_FOUND = { status: 404, body: { error: 'Object Not Found', reason: 'Not Found' } };
export const UNAUTHORIZED = {
  status: 401,
  // RabbitMQ uses both spellings.
  body: { error: expect.stringMatching(/^not_authori[sz]ed$/), reason: expect.any(String) },
};

/** `text` is a part of the reason. Without it any reason will do, as some of RabbitMQ's are not strings. */
export function badRequest(text?: string) {
  const reason = text ? expect.stringContaining(text) : expect.anything();
  return { status: 400, body: { error: 'bad_request', reason } };
}

export const A_NUMBER = expect.any(Number);
export const A_STRING = expect.any(String);
