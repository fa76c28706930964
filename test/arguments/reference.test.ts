// docs/arguments.md has to say what the tables in the source say.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { argumentsWhere, QUEUE_ARGUMENTS, QUEUE_TYPES } from '../../src/arguments/queue-arguments.js';
import { parseQueueSettings } from '../../src/arguments/queue-settings.js';
import { POLICY_KEYS } from '../../src/broker/policies/policy-keys.js';
import { tableFromJson } from '../../src/message/field-json.js';

const PAGE = readFileSync('docs/arguments.md', 'utf8');

const section = (heading) => PAGE.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
const codeIn = (text) => Array.from(text.matchAll(/`([^`]+)`/g), ([, code]) => code);
const typesText = (types) => (types.length === QUEUE_TYPES.length ? 'all' : types.join(', '));
const mapValues = (entries, change) =>
  Object.fromEntries([...entries].map(([name, row]) => [name, change(row)]));

/** The other cells of each row, under each name in its first cell. */
function rowsOf(heading) {
  const rows = section(heading)
    .split('\n')
    .filter((line) => line.startsWith('| `'));
  return rows.flatMap((line) => {
    const [names, ...cells] = line
      .split('|')
      .slice(1, -1)
      .map((cell) => cell.trim());
    return codeIn(names).map((name) => [name, cells]);
  });
}

function settingsWith(name, value) {
  const declared = {
    'x-queue-type': QUEUE_ARGUMENTS.get(name).types[0],
    ...(value !== undefined && { [name]: value }),
  };
  return parseQueueSettings(tableFromJson(declared), 'a queue');
}

test('each queue argument is listed with its type and the queue types that take it', () => {
  expect(mapValues(rowsOf('Queue arguments'), ([type, , types]) => [type, types])).toEqual(
    mapValues(QUEUE_ARGUMENTS, ({ parser, types }) => [parser.type, typesText(types)]),
  );
});

test.each(rowsOf('Queue arguments').filter(([, [, fallback]]) => fallback.startsWith('`')))(
  'the default of %s gives the same settings as leaving it out',
  (name, [type, fallback]) => {
    const [text] = codeIn(fallback);
    expect(settingsWith(name, type === 'choice' ? text : JSON.parse(text))).toEqual(settingsWith(name));
  },
);

test.each(rowsOf('Queue arguments').filter(([, [type]]) => type === 'choice'))(
  'the row of %s has all its choices',
  (name, [, , , meaning]) => {
    let refusal = '';
    try {
      settingsWith(name, '?');
    } catch (error) {
      refusal = error.message;
    }
    expect(codeIn(meaning)).toEqual(expect.arrayContaining(refusal.split('is not one of ')[1].split(', ')));
  },
);

test('the exceptions for a redeclare are listed', () => {
  const defaults = [...QUEUE_ARGUMENTS].filter(([, { sameAsAbsent }]) => sameAsAbsent);
  expect(new Set(codeIn(section('Declaring a queue again')).filter((code) => code.startsWith('x-')))).toEqual(
    new Set([
      ...argumentsWhere(({ redeclare }) => redeclare),
      ...defaults.map(([name, { sameAsAbsent }]) => `${name}: ${sameAsAbsent}`),
    ]),
  );
});

test('each policy key is listed with its rule', () => {
  const winnerText = (winner) =>
    typeof winner === 'string'
      ? winner
      : Object.entries(winner)
          .map((pair) => pair.join(': '))
          .join(', ');
  expect(
    Object.fromEntries([...rowsOf('Policy keys'), ...rowsOf('Keys that set no queue argument')]),
  ).toEqual(
    mapValues(POLICY_KEYS, ({ suits, winner, operator = 'not taken', isOwn }) => [
      typesText(suits),
      ...(winner ? [winnerText(winner), operator, isOwn ? 'Leveret' : 'RabbitMQ'] : []),
    ]),
  );
});

test('every argument and header with an x- that the messaging code names is on the page', () => {
  const names = ['arguments', 'broker', 'engine', 'message', 'protocols', 'routing', 'shovels']
    .flatMap((folder) =>
      readdirSync(`src/${folder}`, { recursive: true }).map((file) => `src/${folder}/${file}`),
    )
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => readFileSync(file, 'utf8').match(/(?<=')x-[a-z0-9-]*[a-z0-9](?=')/g) ?? []);
  const exchangeTypesWithoutArguments = ['x-modulus-hash', 'x-local-random'];
  const listed = [...codeIn(PAGE.replace(/```.*?```/gs, '')), ...exchangeTypesWithoutArguments];
  expect(names).toContain('x-death');
  expect(names.filter((name) => !listed.includes(name))).toEqual([]);
});
