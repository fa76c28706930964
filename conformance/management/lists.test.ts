import { describe, expect } from 'vitest';
import { A_NUMBER } from '../support/answers.ts';
import { differs } from '../support/broker.ts';
import { test } from '../support/managed-test.ts';
import { eventually } from '../support/wait.ts';

const QUEUES = ['pear', 'apple', 'plum', 'fig', 'grape'];
const namesOf = ({ items }) => items.map(({ name }) => name);

test('a list is a bare array, in order of name', async ({ api, tenant, vhost }) => {
  await tenant.declare(...QUEUES);
  expect(await api.names(`/queues/${vhost}`)).toEqual(QUEUES.toSorted());
});

describe('paging', () => {
  test('gives an object with the counts', async ({ api, tenant, vhost }) => {
    await tenant.declare(...QUEUES);
    const page = (number) => api.get(`/queues/${vhost}?page=${number}&page_size=2&columns=name`);
    const counts = { page_size: 2, page_count: 3, filtered_count: 5, total_count: 5 };
    expect(await page(1)).toEqual({
      ...counts,
      page: 1,
      item_count: 2,
      items: [{ name: 'apple' }, { name: 'fig' }],
    });
    expect(await page(3)).toEqual({ ...counts, page: 3, item_count: 1, items: [{ name: 'plum' }] });
  });

  test('an empty list has a first page, of size 100', async ({ api, vhost }) => {
    expect(await api.get(`/queues/${vhost}?page=1`)).toEqual({
      items: [],
      page: 1,
      page_size: 100,
      page_count: 0,
      item_count: 0,
      filtered_count: 0,
      total_count: 0,
    });
  });

  test.for(['page=2', 'page=0', 'page=one', 'page=1&page_size=0'])(
    '%s is 400',
    async (query, { api, tenant, vhost }) => {
      await tenant.declare('q');
      expect(await api.status('GET', `/queues/${vhost}?${query}`)).toBe(400);
    },
  );

  test.for(['exchanges', 'connections', 'channels', 'vhosts'])(
    'works on %s',
    async (kind, { api, client, skip }) => {
      const failsOnVhosts = differs({ leveret: false, rabbitmq3: false, rabbitmq4: true });
      skip(kind === 'vhosts' && failsOnVhosts, 'RabbitMQ 4.3 answers 500');
      await client.queue();
      await eventually(() => api.get(`/${kind}?page=1&page_size=1`)).toMatchObject({
        items: [{ name: expect.any(String) }],
        item_count: 1,
        total_count: A_NUMBER,
      });
    },
  );
});

describe('the name filter', () => {
  test.for([
    { query: 'name=ap', names: ['apple', 'grape'] },
    { query: 'name=AP', names: ['apple', 'grape'] },
    { query: 'name=%5Ep', names: [] },
    { query: 'name=%5Ep&use_regex=false', names: [] },
    { query: 'name=%5Ep&use_regex=true', names: ['pear', 'plum'] },
    { query: 'name=%5EP&use_regex=true', names: ['pear', 'plum'] },
    { query: 'name=&use_regex=false', names: QUEUES.toSorted() },
  ])('$query finds $names', async ({ query, names }, { api, tenant, vhost }) => {
    await tenant.declare(...QUEUES);
    const page = await api.get(`/queues/${vhost}?page=1&${query}`);
    expect(namesOf(page)).toEqual(names);
    expect(page).toMatchObject({ filtered_count: names.length, total_count: 5 });
  });
});

describe('sort', () => {
  test('can be reversed, before paging', async ({ api, tenant, vhost }) => {
    await tenant.declare(...QUEUES);
    const path = `/queues/${vhost}?sort=name&sort_reverse=true`;
    expect(await api.names(path)).toEqual(QUEUES.toSorted().reverse());
    expect(namesOf(await api.get(`${path}&page=1&page_size=2`))).toEqual(['plum', 'pear']);
  });

  test.for(['messages', 'message_stats.publish'])(
    'goes by the number in %s',
    async (field, { api, tenant, vhost, client }) => {
      await tenant.declare('a', 'b', 'c');
      for (const [queue, count] of Object.entries({ a: 10, b: 2, c: 9 })) {
        await client.send(queue, Array(count).fill('body'));
      }
      await eventually(() => api.names(`/queues/${vhost}?sort=${field}`)).toEqual(['b', 'c', 'a']);
    },
  );
});

test('columns picks fields, and ignores unknown ones', async ({ api, tenant, vhost }) => {
  await tenant.declare('q');
  const query = 'columns=name,durable,nonsense';
  expect(await api.get(`/queues/${vhost}?${query}`)).toEqual([{ name: 'q', durable: false }]);
  expect(await api.get(`/queues/${vhost}/q?${query}`)).toEqual({ name: 'q', durable: false });
});

test('a column with a dot picks a nested field', async ({ api, vhost, client }) => {
  await client.queueWith(['body']);
  await eventually(() => api.get(`/queues/${vhost}?columns=message_stats.publish`)).toEqual([
    { message_stats: { publish: 1 } },
  ]);
});
