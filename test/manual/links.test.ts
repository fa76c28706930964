// Checks that each relative link in the project's Markdown leads to a file, and to a heading if it names one.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';

/** Not asked of git, so that this also runs in a copy of the sources. */
function pagesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isDirectory())
      return ['node_modules', 'dist', '.git'].includes(entry.name) ? [] : pagesIn(path);
    return path.endsWith('.md') ? [path] : [];
  });
}

function proseOf(page) {
  return readFileSync(page, 'utf8').replace(/^ *```.*?^ *```/gms, '');
}

/** As GitHub makes them: a heading that repeats gets a number. */
function anchorsOf(page) {
  const anchors = new Set();
  for (const [, heading] of proseOf(page).matchAll(/^#+ (.*)/gm)) {
    const slug = heading
      .replace(/\]\(.*?\)/g, '')
      .replace(/[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-')
      .toLowerCase();
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

function relativeLinksOf(page) {
  const targets = proseOf(page)
    .replace(/`.*?`/g, '')
    .matchAll(/(?:\]\(|^\[[^\]]+\]: )([^\s)]+)/gm);
  return Array.from(targets, ([, link]) => link).filter((link) => !/^[a-z]+:/.test(link));
}

function resolves(page, link) {
  const [path, anchor] = link.split('#').map(decodeURIComponent);
  const file = path === '' ? page : join(dirname(page), path);
  return existsSync(file) && (anchor === undefined || !file.endsWith('.md') || anchorsOf(file).has(anchor));
}

test('every relative link leads to a file and a heading that exist', () => {
  const links = pagesIn('.').flatMap((page) => relativeLinksOf(page).map((link) => [page, link]));
  expect(links).toContainEqual(['README.md', 'docs/delivery.md']);
  expect(links.filter(([page, link]) => !resolves(page, link)).map((pair) => pair.join(': '))).toEqual([]);
});
