// Random vhosts, with queues of each type, policies and operator policies that RabbitMQ 4.3 accepts.
import fc from 'fast-check';

export const BODY_SIZE = 500;
export const DEAD_LETTER_EXCHANGES = ['dlx-1', 'dlx-2'];
const LONG = [600_000, 900_000];
/** RabbitMQ drops whole segments of a stream, so each message gets one of its own. */
const SEGMENT_SIZE = BODY_SIZE;

const oneOf = (...values) => fc.constantFrom(...values);
const key = (name, ...values) => oneOf(...values).map((value) => ({ [name]: value }));

const ttl = key('message-ttl', 0, ...LONG);
const expires = key('expires', ...LONG);
const maxLength = key('max-length', 2, 3, 100);
/** Between two whole messages, since RabbitMQ's quorum queues count some bytes of properties too. */
const maxBytes = key('max-length-bytes', 4.5 * BODY_SIZE, 10_000_000);
const maxAge = key('max-age', '1h', '7D');
const overflow = key('overflow', 'drop-head', 'reject-publish');
const deliveryLimit = key('delivery-limit', -1, 1, 10);
const strategy = key('dead-letter-strategy', 'at-most-once', 'at-least-once');
const exchange = key('dead-letter-exchange', ...DEAD_LETTER_EXCHANGES);
const routingKey = key('dead-letter-routing-key', 'key-1', 'key-2');
const exchangeAndKey = merged(fc.tuple(exchange, routingKey));
const retry = fc.record({
  'delayed-retry-type': oneOf('returned', 'disabled'),
  'delayed-retry-min': oneOf(10, 20),
  'delayed-retry-max': oneOf(30, 40),
});

const OPERATOR_KEYS = [
  ...[ttl, expires, maxLength, maxBytes, overflow, deliveryLimit, retry],
  key('max-in-memory-length', 10, 20),
  key('target-group-size', 1, 3),
  key('queue-version', 2),
];
const POLICY_KEYS = [
  ...[...OPERATOR_KEYS, maxLength, maxBytes, maxAge, strategy, exchange, routingKey, exchangeAndKey],
  key('alternate-exchange', 'elsewhere'),
  key('consumer-timeout', ...LONG),
  key('queue-mode', 'lazy'),
  key('queue-master-locator', 'client-local'),
  key('queue-leader-locator', 'balanced'),
  key('initial-cluster-size', 1),
  key('stream-max-segment-size-bytes', SEGMENT_SIZE),
  key('stream-filter-size-bytes', 32),
];
const IN_QUEUES = [ttl, expires, maxLength, maxBytes, overflow, exchange, exchangeAndKey];
const ARGUMENTS = {
  classic: [...IN_QUEUES, key('overflow', 'reject-publish-dlx')],
  quorum: [...IN_QUEUES, deliveryLimit, strategy],
  stream: [maxBytes, maxAge],
};

function merged(parts) {
  return parts.map((all) => Object.assign({}, ...all));
}

function some(keys, minLength) {
  return merged(fc.array(fc.oneof(...keys), { minLength, maxLength: 3 }));
}

function queue(type, suffix) {
  const fixed = {
    'queue-type': type,
    ...(type === 'stream' && { 'stream-max-segment-size-bytes': SEGMENT_SIZE }),
  };
  return some(ARGUMENTS[type], 0).map((keys) => ({
    name: `q.${type}.${suffix}`,
    type,
    arguments: Object.fromEntries(
      Object.entries({ ...keys, ...fixed }).map(([name, value]) => [`x-${name}`, value]),
    ),
  }));
}

/** Each has a priority of its own, since RabbitMQ does not say which of two equals applies. */
function policies(keys, minLength, maxLength) {
  const policy = fc.record({
    pattern: oneOf('^q', '^q', '^q', '^q.*a$', '^q.*(?<!a)$', '^q\\.(?!stream)'),
    'apply-to': oneOf('all', 'all', 'queues', 'queues', 'classic_queues', 'quorum_queues', 'streams'),
    definition: some(keys, 1),
  });
  return fc
    .array(policy.filter(meansTheSame), { minLength, maxLength })
    .map((all) => all.map((each, priority) => ({ ...each, name: `p${priority}`, priority })));
}

/** This is how a Leveret user asks for what RabbitMQ's classic queues lack. */
function meansTheSame(policy) {
  const isQuorumOnly = (name) =>
    /^(delivery-limit|dead-letter-strategy|max-in-memory|target-group)/.test(name);
  return policy['apply-to'] !== 'classic_queues' || !Object.keys(policy.definition).some(isQuorumOnly);
}

export function randomEstates(seed, count) {
  const estate = fc.record({
    queues: fc.tuple(...Object.keys(ARGUMENTS).flatMap((type) => [queue(type, 'a'), queue(type, 'b')])),
    policies: policies(POLICY_KEYS, 2, 6),
    operatorPolicies: policies(OPERATOR_KEYS, 0, 2).filter((all) =>
      all.every((each) => each['apply-to'] !== 'all'),
    ),
  });
  return fc.sample(estate, { seed, numRuns: count, unbiased: true });
}
