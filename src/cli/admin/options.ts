import type { InferredOptionTypes } from 'yargs';

export function text(describe: string) {
  return { type: 'string', requiresArg: true, describe } as const;
}

export function flag(describe: string) {
  return { type: 'boolean', describe } as const;
}

export function repeated(describe: string) {
  return { ...text(`${describe}; may be repeated`), array: true } as const;
}

const group = 'Broker:';

/** Variables are read later, because yargs would print a default, and so a password, in the help. */
export const COMMON_OPTIONS = {
  url: { ...text('The HTTP API [LEVERET_URL, default: http://localhost:15672]'), group },
  user: { ...text('Log in as [LEVERET_USER, default: guest]'), group },
  'password-stdin': {
    ...flag('Read that password from standard input, not LEVERET_PASSWORD or a prompt'),
    group,
  },
  vhost: { ...text('The vhost [default: /, and all of them in a list]'), group },
  ca: { ...text('PEM file of the authority to trust for https'), group },
  timeout: { ...text('Seconds to wait for an answer, 0 for ever [default: 30]'), group },
  json: flag('Print JSON'),
} as const;

export const YES = { yes: { ...flag('Do not ask first'), alias: 'y' } } as const;

export type CommonArgs = InferredOptionTypes<typeof COMMON_OPTIONS> & { yes?: boolean };
