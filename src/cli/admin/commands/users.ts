import type { userJson } from '../../../definitions/to-json.js';
import { collection, userAt } from '../client/resources.js';
import { command, type Group } from '../command.js';
import { flag, repeated } from '../options.js';
import { remove, save } from './changes.js';
import { limitCommands } from './limits.js';
import { listing } from './listing.js';

type User = ReturnType<typeof userJson>;

const TAGS = 'administrator, monitoring, policymaker, management, impersonator';

function tagsOf(words: readonly string[] = []): string[] {
  return words.flatMap((word) => word.split(/[\s,]+/)).filter(Boolean);
}

export const users: Group = {
  noun: 'users',
  describe: 'List, add, change, delete and limit users',
  commands: [
    listing({
      what: 'users',
      from: () => collection('users'),
      // Password hashes are left to "definitions export".
      rows: (items: User[]) => items.map(({ password_hash: _hash, ...user }) => user),
      columns: { name: 'name', tags: 'tags' },
      examples: [['users', 'Every user, with their tags']],
    }),
    command({
      usage: 'add <name>',
      describe: 'Add a user, with a password from a prompt or standard input',
      options: {
        tags: repeated(`Any of ${TAGS}`),
        passwordless: flag('No password, for one who logs in with a client certificate'),
      },
      examples: [
        ['users add ada --tags monitoring', 'Ask for the password'],
        ['users add shop < password.txt', 'Read it from a file'],
      ],
      async run({ name, tags, passwordless }, context) {
        const user = userAt(name);
        // The PUT would replace the password and tags of one who exists.
        const all = await context.api.get<{ name: string }[]>(collection('users'));
        if (all.some((other) => other.name === name)) {
          throw new Error(`${user.label} exists; use "leveret users set-password" or "set-tags"`);
        }
        const login = passwordless
          ? { password_hash: '' }
          : { password: await context.input.newPassword(name) };
        await save(context, user, { ...login, tags: tagsOf(tags) });
      },
    }),
    command({
      usage: 'delete <name>',
      describe: 'Delete a user and their permissions',
      examples: [['users delete guest', 'Remove the default login']],
      run: ({ name }, context) => remove(context, userAt(name)),
    }),
    command({
      usage: 'set-password <name>',
      describe: 'Change a password, from a prompt or standard input',
      examples: [['users set-password ada', 'Ask for the new password']],
      async run({ name }, context) {
        const { tags } = await context.api.get<User>(userAt(name));
        await save(context, userAt(name), { tags, password: await context.input.newPassword(name) });
      },
    }),
    command({
      usage: 'set-tags <name> [tags..]',
      describe: `Replace the tags with any of ${TAGS}`,
      examples: [
        ['users set-tags ada monitoring policymaker', 'These two and no others'],
        ['users set-tags ada', 'None, so no use of the HTTP API'],
      ],
      async run({ name, tags }, context) {
        const { password_hash, hashing_algorithm } = await context.api.get<User>(userAt(name));
        await save(context, userAt(name), { password_hash, hashing_algorithm, tags: tagsOf(tags) });
      },
    }),
    ...limitCommands('user', userAt, ['max-connections', 'max-channels']),
  ],
};
