// Keys such as `shop.region7.service31.event12`. Each matches exactly one of the patterns.
const REGIONS = 40;
const SERVICES = 50;
const EVENTS = 25;

export const TOPIC_PATTERNS = REGIONS * SERVICES;
export const TOPIC_KEYS = TOPIC_PATTERNS * EVENTS;

/** Both wildcards, at both ends. */
const PATTERN_FORMS = ['shop.%.*', 'shop.%.#', '*.%.*', '#.%.*'];

function source(index: number): string {
  return `region${index % REGIONS}.service${Math.floor(index / REGIONS) % SERVICES}`;
}

export function topicPattern(index: number): string {
  return (PATTERN_FORMS[index % PATTERN_FORMS.length] as string).replace('%', source(index));
}

export function topicKey(index: number): string {
  return `shop.${source(index)}.event${Math.floor(index / TOPIC_PATTERNS) % EVENTS}`;
}
