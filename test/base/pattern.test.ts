import fc from 'fast-check';
import { expect, test } from 'vitest';
import { compilePattern } from '../../src/base/pattern.js';

test.each([
  ['^(?!amq\\.).*', ['orders', 'xamq.a', ''], ['amq.gen-1']],
  ['^(?!amq\\.|internal).*$', ['orders'], ['amq.x', 'internal.y']],
  ['^(?!a)(?!b).+', ['c'], ['a', 'b', '']],
  ['^(?!amq\\.).*|^amq\\.gen', ['orders', 'amq.gen-1'], ['amq.direct']],
  ['^(?!.*[)|]\\(x).*', ['plain'], ['a|(x']],
  ['orders', ['my-orders-1'], ['Orders']],
])('%s', (source, matching, others) => {
  expect([...matching, ...others].filter(compilePattern(source))).toEqual(matching);
});

test('patterns with leading look-aheads match as JavaScript has them', () => {
  const part = fc
    .array(fc.constantFrom('a', 'b', '.', 'a*', '(a|b)', '[|)]', '\\|', '$'), { maxLength: 3 })
    .map((all) => all.join(''));
  const ahead = fc.array(part, { minLength: 1, maxLength: 2 }).map((all) => `(?!${all.join('|')})`);
  const branch = fc.oneof(
    part,
    fc.tuple(fc.array(ahead, { maxLength: 2 }), part).map(([aheads, rest]) => `^${aheads.join('')}${rest}`),
  );
  const text = fc.string({ unit: fc.constantFrom('a', 'b', '|', ')'), maxLength: 4 });
  const property = fc.property(fc.array(branch, { minLength: 1, maxLength: 3 }), text, (branches, name) => {
    const source = branches.join('|');
    expect(compilePattern(source)(name)).toBe(new RegExp(source).test(name));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('a pattern that would make backtracking run for years is matched', () => {
  expect(compilePattern('^(a+)+$')(`${'a'.repeat(250)}!`)).toBe(false);
});

test.each([
  ['a(?=b)', /the only look-around is a leading/],
  ['(?<!a)b', /the only look-around is a leading/],
  ['^((?!amq).)*$', /the only look-around is a leading/],
  ['(a)\\1', /no back-references/],
  ['^(?!a', /missing closing/],
  ['[a', /missing closing/],
  ['a{1000}'.repeat(100), /longer than 8192/],
  [`^(?!a)${'|(?:xxxx){1000}'.repeat(3)}`, /longer than 8192/],
  ['((abcdefghij){30}){30}', /longer than 8192/],
])('%.20s is refused with the reason', (source, reason) => {
  expect(() => compilePattern(source)).toThrow(reason);
});
