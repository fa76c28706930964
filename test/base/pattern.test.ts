import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { compilePattern, quotePattern } from '../../src/base/pattern.js';
import { PatternMatcher } from '../../src/base/pattern-matcher.js';
import { expandedSize, parsePattern } from '../../src/base/pattern-syntax.js';

// conformance/access/pcre.test.ts has the forms that JavaScript lacks, and runs on RabbitMQ too.
test.each([
  ['^(?!amq\\.).*|^amq\\.gen', ['orders', 'amq.gen-1'], ['amq.direct']],
  ['^(?!.*[)|]\\(x).*', ['plain'], ['a|(x']],
  ['(?<=^a+)b', ['aaab'], ['cab']],
  ['^[\\w-.]+$', ['a-b.c'], ['a,b']],
  ['^\\queue', ['queue'], ['ueue']],
  ['^a{,2}$', ['', 'aa'], ['aaa', 'a{,2}']],
  ['^a{ 2 , 3 }b{ 1 , }c{ 2 }$', ['aabcc', 'aaabbcc'], ['abcc', 'aaaabcc', 'aabccc']],
  ['{,2}', ['a{,2}'], ['a']],
  ['^*a', ['ba'], ['b']],
  ['^\\x{3b1}.$', ['αβ'], ['α']],
  ['(*UTF)(?i)^é\\p{Greek}$', ['Éα'], ['Ea']],
])('%s', (source, matching, others) => {
  expect([...matching, ...others].filter(compilePattern(source))).toEqual(matching);
});

const { pattern } = fc.letrec<Record<'pattern' | 'part' | 'group', string>>((tie) => ({
  pattern: fc
    .array(fc.array(tie('part'), { maxLength: 3 }), { minLength: 1, maxLength: 2 })
    .map((branches) => branches.map((parts) => parts.join('')).join('|')),
  group: fc.tuple(fc.constantFrom('(', '(?:'), tie('pattern')).map(([open, body]) => `${open}${body})`),
  part: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom('a', 'b', '.', '^', '$', '\\b', '\\B', '\\.', 'a*', '[^a]+', '\\w{2,}', '[|)b]?'),
    fc
      .tuple(fc.constantFrom('=', '!', '<=', '<!'), tie('pattern'))
      .map(([kind, body]) => `(?${kind}${body})`),
    fc
      .tuple(tie('group'), fc.constantFrom('', '*', '+', '?', '*?', '{2}', '{0,2}', '{2,}'))
      .map((parts) => parts.join('')),
  ),
}));

test('patterns with look-around anywhere match as JavaScript has them', () => {
  const name = fc.string({ unit: fc.constantFrom('a', 'b', '.', 'A'), maxLength: 6 });
  const names = fc.array(name, { minLength: 6, maxLength: 6 });
  const property = fc.property(
    pattern,
    fc.boolean(),
    fc.boolean(),
    names,
    (body, isWhole, ignoreCase, all) => {
      const source = isWhole ? `^(?:${body})$` : body;
      const reference = new RegExp(source, ignoreCase ? 'i' : '');
      expect(all.map(compilePattern(source, { ignoreCase }))).toEqual(
        all.map((each) => reference.test(each)),
      );
    },
  );
  fc.assert(property, { seed: 1, numRuns: 3000 });
});

test('runs are followed over the whole length of a name', () => {
  const [forwards, backwards] = [compilePattern('^xa*y$'), compilePattern('^(?=xa*y$)')];
  for (let length = 0; length < 253; length++) {
    const names = [`x${'a'.repeat(length)}y`, `x${'a'.repeat(length)}by`];
    expect([...names.map(forwards), ...names.map(backwards)]).toEqual([true, false, true, false]);
  }
});

test('quoted text matches itself', () => {
  const property = fc.property(fc.string({ unit: 'grapheme' }), fc.string(), (wide, ascii) => {
    expect(compilePattern(`(?x)^${quotePattern(ascii + wide)}\\z`)(ascii + wide)).toBe(true);
  });
  fc.assert(property, { seed: 1 });
});

test.each([
  '^(a+)+$',
  '^(((((a|aa)*)*)*)*)*$',
  '^(?:(?=(?:(?!(?:a|a)*b).)*c).)*$',
  '^(?:(?:a|a){1,9}b?)*$',
  '(?:a?){250}a{250}b',
  '^(?:(?:.*a){9})*$',
])('%s, which stalls a backtracking engine, costs no more than its size says', (source) => {
  const matcher = new PatternMatcher(Buffer.from(`${'a'.repeat(254)}!`));
  expect(matcher.matches(parsePattern(source).tree)).toBe(false);
  expect(matcher.steps).toBeLessThan(16 * expandedSize(source));
});

test('the other cases of a character are not looked up again for each part of a pattern', () => {
  const letters = Array.from({ length: 1000 }, (_, index) => String.fromCodePoint(0x4e00 + index));
  const matches = compilePattern(`(*UTF)(?i)${letters.join('|')}|Ж$`);
  const lookUp = vi.spyOn(String.prototype, 'toUpperCase');
  const isMatch = matches('ж'.repeat(100));
  const lookUps = lookUp.mock.calls.length;
  lookUp.mockRestore();
  expect(isMatch).toBe(true);
  expect(lookUps).toBeLessThan(10);
});

test('a pattern that has used up its steps throws, and gives no answer', () => {
  const matches = compilePattern('^(a|b)*$', { mostSteps: 1000 });
  expect(matches('a'.repeat(255))).toBe(true);
  expect(() => matches('a'.repeat(255))).toThrow(/too much work/);
  expect(() => compilePattern('a')('a'.repeat(5000))).toThrow(/more than 4096/);
});

test.each([
  ['(a)\\1', /no back-references/],
  ['(?<n>a)\\k<n>', /no back-references/],
  ['(a(?1)?b)', /no recursion/],
  ['(?>a*b)', /only the last part may vary/],
  ['a(*SKIP)b', /starts no group/],
  ['^(?!a', /missing closing/],
  ['[a', /missing closing/],
  ['a)', /unexpected \)/],
  ['*', /nothing for \* to repeat/],
  ['[b-a]', /out of order/],
  ['\\p{Nope}', /unknown property/],
  ['('.repeat(300), /250 deep/],
  ['a{1000}'.repeat(100), /longer than 32768/],
  ['((?=(abcdefghij){60})){60}', /longer than 32768/],
  [`a${'{1}'.repeat(10_000)}`, /nothing for \{1\} to repeat/],
  [`${'(?>'.repeat(200)}a${'|bc)'.repeat(200)}`, /too long/],
])('%.20s is refused with the reason', (source, reason) => {
  expect(() => compilePattern(source)).toThrow(reason);
});
