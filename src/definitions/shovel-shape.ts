// The value of RabbitMQ's shovel parameter, and what it means.
import { z } from 'zod';
import { preconditionFailed } from '../base/errors.js';
import type { SourceBinding } from '../broker/vhost-record.js';
import { type Json, tableFromJson } from '../message/field-json.js';
import { flag, integer, name, objectOrEmptyList, parseShape, shortText, table } from './shapes.js';
import { ShovelUri } from './shovel-uri.js';

const upTo = (most: number) =>
  integer.refine((value) => value >= 0 && value <= most, `must be from 0 to ${most}`);
const uris = z.union([z.string(), z.array(z.string()).min(1)], 'must be a URI, or a list of them');
const protocol = z.literal('amqp091', 'only amqp091 is provided');
const prefetch = upTo(0xffff);
const deleteAfter = z.union(
  [z.enum(['never', 'queue-length']), upTo(Number.MAX_SAFE_INTEGER)],
  'must be never, queue-length or a number',
);
const publishProperties = objectOrEmptyList(
  z
    .strictObject({
      content_type: shortText,
      content_encoding: shortText,
      delivery_mode: integer.refine((mode) => mode === 1 || mode === 2, 'must be 1 or 2'),
      priority: upTo(255),
      correlation_id: shortText,
      reply_to: shortText,
      expiration: z.string().regex(/^\d{1,11}$/, 'must be milliseconds, as text'),
      message_id: shortText,
      timestamp: upTo(Number.MAX_SAFE_INTEGER),
      type: shortText,
      user_id: shortText,
      app_id: shortText,
      cluster_id: shortText,
    })
    .partial(),
);

/** The protocols come first, so that a shovel of another is refused for that and not for its keys. */
export const shovelShape = z
  .strictObject({
    'src-protocol': protocol,
    'dest-protocol': protocol,
    'src-queue': name,
    'src-queue-args': table,
    'src-predeclared': flag,
    'src-exchange': name,
    'src-exchange-key': shortText,
    'src-consumer-args': table,
    'src-prefetch-count': prefetch,
    'src-delete-after': deleteAfter,
    'dest-queue': name,
    'dest-queue-args': table,
    'dest-predeclared': flag,
    'dest-exchange': shortText,
    'dest-exchange-key': shortText,
    'dest-publish-properties': publishProperties,
    'dest-add-forward-headers': flag,
    'dest-add-timestamp-header': flag,
    'ack-mode': z.enum(['on-confirm', 'on-publish', 'no-ack']),
    'reconnect-delay': z.union([z.number().min(0).max(86_400), upTo(86_400)], 'must be seconds, up to a day'),
    // The names from before RabbitMQ 3.7.
    'prefetch-count': prefetch,
    'delete-after': deleteAfter,
    'publish-properties': publishProperties,
    'add-forward-headers': flag,
    'add-timestamp-header': flag,
  })
  .partial()
  .extend({ 'src-uri': uris, 'dest-uri': uris });

export type ShovelSettings = ReturnType<typeof shovelFrom>;

/** Checks a value, and fills in the defaults. */
export function shovelFrom(value: unknown) {
  const json = parseShape(shovelShape, value);
  const end = (side: 'src' | 'dest') => {
    const [queue, exchange, queueArguments = {}] = [
      json[`${side}-queue`],
      json[`${side}-exchange`],
      json[`${side}-queue-args`],
    ];
    if (queue !== undefined && exchange !== undefined)
      throw preconditionFailed(`give ${side}-queue or ${side}-exchange, not both`);
    return {
      uris: [json[`${side}-uri`]].flat().map((text) => new ShovelUri(text)),
      queue,
      queueArguments: checked(queueArguments),
      isPredeclared: json[`${side}-predeclared`] ?? false,
      exchange,
      key: json[`${side}-exchange-key`],
    };
  };
  const settings = {
    source: end('src'),
    destination: end('dest'),
    consumerArguments: checked(json['src-consumer-args'] ?? {}),
    prefetch: json['src-prefetch-count'] ?? json['prefetch-count'] ?? 1000,
    deleteAfter: json['src-delete-after'] ?? json['delete-after'] ?? 'never',
    properties: json['dest-publish-properties'] ?? json['publish-properties'] ?? {},
    addsForwardHeaders: json['dest-add-forward-headers'] ?? json['add-forward-headers'] ?? false,
    addsTimestamp: json['dest-add-timestamp-header'] ?? json['add-timestamp-header'] ?? false,
    ackMode: json['ack-mode'] ?? 'on-confirm',
    reconnectDelayMs: (json['reconnect-delay'] ?? 1) * 1000,
  };
  if (settings.source.queue === undefined && settings.source.exchange === undefined)
    throw preconditionFailed('give src-queue or src-exchange');
  if (settings.ackMode === 'no-ack' && typeof settings.deleteAfter === 'number')
    throw preconditionFailed('no-ack cannot stop after a number of messages');
  return settings;
}

/** The queue that gets every message, if the destination is one. */
export function soleQueueOf({ queue, exchange, key }: ShovelSettings['destination']): string | undefined {
  return queue ?? ((exchange === '' && key) || undefined);
}

export function bindingOf({ exchange, key = '' }: ShovelSettings['source']): SourceBinding | undefined {
  return exchange === undefined ? undefined : { exchange, key };
}

/** The same value with each URI changed. */
export function mapUris(
  value: Readonly<Record<string, Json>>,
  change: (uri: ShovelUri) => string,
): Record<string, Json> {
  const changed = (uris: Json | undefined): Json =>
    Array.isArray(uris) ? uris.map(changed) : change(new ShovelUri(String(uris)));
  return { ...value, 'src-uri': changed(value['src-uri']), 'dest-uri': changed(value['dest-uri']) };
}

function checked(json: Record<string, Json>): Record<string, Json> {
  tableFromJson(json);
  return json;
}
