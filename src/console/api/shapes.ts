// What the console uses of the API's answers.

import type { Setting } from '../../broker/policies/setting-sources.js';
import type { ClusterAlarms } from '../../display/cluster.js';
import type { Concern } from '../../http/stats/concerns.js';
import type { ShovelView } from '../../http/views/shovel-views.js';
import type { Json } from '../../message/field-json.js';

export type { Concern, Json, Setting, ShovelView };
export type Table = Record<string, Json>;

export interface Details {
  rate: number;
  /** Newest first. */
  samples?: { sample: number; timestamp: number }[];
}

type Figures<Name extends string> = Record<Name, number> & Record<`${Name}_details`, Details>;
export type Lengths = Figures<'messages' | 'messages_ready' | 'messages_unacknowledged'>;
export type Traffic = Figures<'publish' | 'deliver_get' | 'ack' | 'redeliver'>;

export interface Page<T> {
  items: T[];
  page_count: number;
  filtered_count: number;
  total_count: number;
  missing_vhosts?: string[];
}

export interface Overview {
  product_version: string;
  node: string;
  exchange_types: { name: string }[];
  object_totals: Record<'connections' | 'channels' | 'exchanges' | 'queues' | 'consumers', number>;
  queue_totals: Partial<Lengths & Figures<'messages_ready_in_queues'>>;
  message_stats: Partial<Traffic & Figures<'dead_letter'>>;
  discarded_messages: Record<string, number>;
  alarms: {
    disk: boolean;
    stopped_vhosts: string[];
    full_vhosts: string[];
    blocked_connections: number;
    cluster?: ClusterAlarms;
  };
  listeners?: { node: string; protocol: string; port: number }[];
}

export type BrokerNode = { name: string; disk_free: number | null } & Record<
  'uptime' | 'mem_used' | 'memory_budget' | 'memory_budget_used' | 'disk_free_limit',
  number
>;

export interface Named {
  vhost: string;
  name: string;
}

type Permitted = Record<'configure' | 'write' | 'read', boolean>;

export interface Queue extends Named, Lengths {
  type: 'classic' | 'quorum' | 'stream';
  durable: boolean;
  auto_delete: boolean;
  exclusive: boolean;
  paused: boolean;
  state: string;
  policy: string | null;
  operator_policy: string | null;
  consumers: number;
  concerns: Concern[];
  messages_delayed: number;
  messages_retrying: number;
  messages_held: number;
  messages_persistent: number;
  message_bytes: number;
  memory: number;
  disk_bytes: number;
  oldest_message_age: number | null;
  partitions?: number;
  consumer_groups?: number;
  message_stats?: Traffic;
}

export interface QueueDetail extends Queue {
  settings: Setting[];
  parking_queue?: string;
  permitted: Permitted & { publish: boolean };
  consumer_details: Consumer[];
}

export interface Exchange extends Named {
  type: string;
  durable: boolean;
  auto_delete: boolean;
  internal: boolean;
  arguments: Table;
  policy?: string;
  alternate_exchange?: string;
  messages_delayed?: number;
  message_stats?: Figures<'publish_in' | 'publish_out'>;
}

export interface ExchangeDetail extends Exchange {
  permitted: Permitted;
}

export interface Binding {
  vhost: string;
  source: string;
  destination: string;
  destination_type: 'queue' | 'exchange';
  routing_key: string;
  arguments: Table;
  properties_key: string;
}

export interface Connection extends Named, Figures<'recv_oct' | 'send_oct'> {
  user_provided_name?: string;
  user: string;
  state: string;
  protocol: string;
  auth_mechanism: string;
  connected_at: number;
  ssl_protocol: string | null;
  peer_cert_subject: string | null;
  channels: number;
  timeout: number;
  client_properties: Table;
}

export interface Channel extends Named {
  user: string;
  connection_details: { name: string };
  confirm: boolean;
  transactional: boolean;
  consumer_count: number;
  prefetch_count: number;
  global_prefetch_count: number;
  messages_unacknowledged: number;
  messages_unconfirmed: number;
  messages_uncommitted: number;
  message_stats?: Traffic;
  consumer_details?: Consumer[];
}

export interface Consumer {
  consumer_tag: string;
  queue: Named;
  ack_required: boolean;
  exclusive: boolean;
  prefetch_count: number;
  messages_unacknowledged: number;
  active: boolean;
  arguments: Table;
  channel_details: { name: string; user: string; user_provided_name?: string };
}

export interface Message {
  exchange: string;
  routing_key: string;
  redelivered?: boolean;
  /** An empty array where there are none. */
  properties: Table & { message_id?: string; headers?: Table };
  payload: string;
  payload_encoding: 'string' | 'base64';
  payload_bytes: number;
  enqueued_at?: string;
  state?: 'delayed' | 'retrying' | 'held';
  due_at?: string | null;
  delivery_count?: number;
  consumer_tag?: string | null;
  channel?: string;
}

export interface Partition {
  partition: number;
  first_offset: number;
  next_offset: number;
  messages: number;
  stored_bytes: number;
}

export interface Group
  extends Record<'lag' | 'unacknowledged' | 'retrying' | 'held' | 'skipped' | 'parked' | 'missed', number> {
  name: string;
  mode: string | null;
  members: unknown[];
  positions: { partition: number; position: number; lag: number; consumer_tag: string | null }[];
}

export interface User {
  name: string;
  tags: string[];
  password_hash?: string;
  limits?: Record<string, number>;
}

export interface Vhost extends Lengths {
  name: string;
  description: string;
  default_queue_type: string;
  permitted: boolean;
  tracing: boolean;
  protected_from_deletion: boolean;
  stored_bytes: number;
  limits: Record<string, number>;
  cluster_state: Record<string, string>;
}

export interface Permission extends Record<'user' | 'vhost' | 'write' | 'read', string> {
  configure?: string;
  exchange?: string;
}

export interface Policy extends Named {
  pattern: string;
  'apply-to': string;
  priority: number;
  definition: Table;
}

export interface MapNode {
  id: string;
  kind: 'queue' | 'exchange';
  name: string;
  missing: boolean;
  type?: string;
  messages?: number;
  consumers?: number;
  concerns?: Concern[];
}

export interface MapEdge {
  from: string;
  to: string;
  how: 'binding' | 'alternate' | 'dead_letter' | 'parking';
  labels: string[];
  count: number;
}

export interface RoutingMap {
  nodes: MapNode[];
  edges: MapEdge[];
  truncated: boolean;
}

export interface RouteTrial {
  queues: string[];
  steps: { from: string; to: string[] }[];
  delayed_by: string[];
}
