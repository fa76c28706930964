import { expect } from 'vitest';
import { test } from '../support/managed-test.ts';

test.for<[pattern: string, allowed: string[], refused: string[]]>([
  ['^.*(?<!-failed)$', ['jobs', 'jobs-failed-1'], ['jobs-failed']],
  ['^app\\.(?!dlq)', ['app.jobs', 'app.'], ['app.dlq.jobs']],
  ['^((?!tmp).)*$', ['jobs'], ['my.tmp.1']],
  ['^(?=.*eu)(?=.*prod)', ['prod.eu', 'eu.prod'], ['eu.test']],
  ['(?<=^a\\.|^bb\\.)x', ['a.x', 'bb.x'], ['b.x']],
  ['^(?i:jobs)\\.x|^(?i)ORDERS$', ['JOBS.x', 'orders'], ['jobs.X']],
  ['(?x) ^ a \\. b  # a comment', ['a.b'], ['a b']],
  ['\\A\\Qa.(b\\E(?#why)+\\z', ['a.(bb'], ['ax(b']],
  ["^(?<a>x)(?P<b>y)(?'c'z)[[:digit:]]\\h\\x41\\101$", ['xyz1 AA'], ['xyza AA']],
  ['^[]a-]{2}{x}$', [']-{x}'], ['bb{x}']],
  ['^a*+a|^[^.]++\\.b', ['x.b'], ['aaa']],
  ['^(?>a|ab)c', ['ac'], ['abc']],
  ['^caf..$', ['café'], ['cafe']],
  ['(*UTF8)^caf.$', ['café'], ['cafés']],
])('%s has the meaning that PCRE gives it', async ([pattern, allowed, refused], { tenant }) => {
  const { raw } = await tenant.openWith({ configure: pattern });
  for (const queue of allowed)
    expect(await raw.call('queue.declare', { queue, durable: true })).toMatchObject({ queue });
  for (const queue of refused) {
    expect(await raw.refusal('queue.declare', { queue, durable: true })).toMatchObject({ code: 403 });
  }
});
