import { long, longlong, longstr, octet, Reader, short, shortstr } from './bytes.ts';
import { decodeTable, encodeTable, plain } from './tables.ts';

const TUNE = 'channelMax:short frameMax:long heartbeat:short';
const CLOSE = 'code:short text classId:short methodId:short';
const EXCHANGE_BIND = 'ticket:short destination source routingKey noWait:bit arguments:table';

/** Class id, method id and fields. A field with no type is a short string. */
const METHODS: Record<string, [number, number, string?]> = {
  'connection.start': [10, 10, 'major:octet minor:octet properties:table mechanisms:longstr locales:longstr'],
  'connection.start-ok': [10, 11, 'properties:table mechanism response:longstr locale'],
  'connection.tune': [10, 30, TUNE],
  'connection.tune-ok': [10, 31, TUNE],
  'connection.open': [10, 40, 'vhost capabilities insist:bit'],
  'connection.open-ok': [10, 41, 'knownHosts'],
  'connection.close': [10, 50, CLOSE],
  'connection.close-ok': [10, 51],
  'connection.update-secret': [10, 70, 'secret:longstr reason'],
  'connection.update-secret-ok': [10, 71],
  'channel.open': [20, 10, 'outOfBand'],
  'channel.open-ok': [20, 11, 'channelId:longstr'],
  'channel.flow': [20, 20, 'active:bit'],
  'channel.flow-ok': [20, 21, 'active:bit'],
  'channel.close': [20, 40, CLOSE],
  'channel.close-ok': [20, 41],
  'access.request': [30, 10, 'realm exclusive:bit passive:bit active:bit write:bit read:bit'],
  'access.request-ok': [30, 11, 'ticket:short'],
  'exchange.declare': [
    40,
    10,
    'ticket:short exchange type passive:bit durable:bit autoDelete:bit internal:bit noWait:bit arguments:table',
  ],
  'exchange.declare-ok': [40, 11],
  'exchange.delete': [40, 20, 'ticket:short exchange ifUnused:bit noWait:bit'],
  'exchange.delete-ok': [40, 21],
  'exchange.bind': [40, 30, EXCHANGE_BIND],
  'exchange.bind-ok': [40, 31],
  'exchange.unbind': [40, 40, EXCHANGE_BIND],
  'exchange.unbind-ok': [40, 51],
  'queue.declare': [
    50,
    10,
    'ticket:short queue passive:bit durable:bit exclusive:bit autoDelete:bit noWait:bit arguments:table',
  ],
  'queue.declare-ok': [50, 11, 'queue messageCount:long consumerCount:long'],
  'queue.bind': [50, 20, 'ticket:short queue exchange routingKey noWait:bit arguments:table'],
  'queue.bind-ok': [50, 21],
  'queue.purge': [50, 30, 'ticket:short queue noWait:bit'],
  'queue.purge-ok': [50, 31, 'messageCount:long'],
  'queue.delete': [50, 40, 'ticket:short queue ifUnused:bit ifEmpty:bit noWait:bit'],
  'queue.delete-ok': [50, 41, 'messageCount:long'],
  'queue.unbind': [50, 50, 'ticket:short queue exchange routingKey arguments:table'],
  'queue.unbind-ok': [50, 51],
  'basic.qos': [60, 10, 'prefetchSize:long prefetchCount:short global:bit'],
  'basic.qos-ok': [60, 11],
  'basic.consume': [
    60,
    20,
    'ticket:short queue consumerTag noLocal:bit noAck:bit exclusive:bit noWait:bit arguments:table',
  ],
  'basic.consume-ok': [60, 21, 'consumerTag'],
  'basic.cancel': [60, 30, 'consumerTag noWait:bit'],
  'basic.cancel-ok': [60, 31, 'consumerTag'],
  'basic.publish': [60, 40, 'ticket:short exchange routingKey mandatory:bit immediate:bit'],
  'basic.return': [60, 50, 'code:short text exchange routingKey'],
  'basic.deliver': [60, 60, 'consumerTag deliveryTag:longlong redelivered:bit exchange routingKey'],
  'basic.get': [60, 70, 'ticket:short queue noAck:bit'],
  'basic.get-ok': [60, 71, 'deliveryTag:longlong redelivered:bit exchange routingKey messageCount:long'],
  'basic.get-empty': [60, 72, 'clusterId'],
  'basic.ack': [60, 80, 'deliveryTag:longlong multiple:bit'],
  'basic.reject': [60, 90, 'deliveryTag:longlong requeue:bit'],
  'basic.recover-async': [60, 100, 'requeue:bit'],
  'basic.recover': [60, 110, 'requeue:bit'],
  'basic.recover-ok': [60, 111],
  'basic.nack': [60, 120, 'deliveryTag:longlong multiple:bit requeue:bit'],
  'confirm.select': [85, 10, 'noWait:bit'],
  'confirm.select-ok': [85, 11],
  'tx.select': [90, 10],
  'tx.select-ok': [90, 11],
  'tx.commit': [90, 20],
  'tx.commit-ok': [90, 21],
  'tx.rollback': [90, 30],
  'tx.rollback-ok': [90, 31],
};

export const ENCODERS = { octet, short, long, longlong, shortstr, longstr, table: encodeTable };
const EMPTY = { shortstr: '', longstr: '', table: {} };

export function parseFields(fields = '') {
  return (fields.match(/\S+/g) ?? []).map((item) => {
    const [name, type = 'shortstr'] = item.split(':');
    return { name, type };
  });
}

export function methodName(classId: number, methodId: number) {
  return Object.keys(METHODS).find((name) => METHODS[name][0] === classId && METHODS[name][1] === methodId);
}

/** Fields that are left out are zero, false or empty. */
export function encodeMethod(method: string, values = {}) {
  const [classId, methodId, fields] = METHODS[method];
  const parts = [short(classId), short(methodId)];
  let bit = 0;
  for (const { name, type } of parseFields(fields)) {
    if (type === 'bit') {
      if (bit === 0) parts.push(octet(0));
      if (values[name]) parts.at(-1)[0] |= 1 << bit;
      bit++;
    } else {
      parts.push(ENCODERS[type](values[name] ?? EMPTY[type] ?? 0));
      bit = 0;
    }
  }
  return Buffer.concat(parts);
}

export function decodeMethod(payload: Buffer) {
  const reader = new Reader(payload);
  const method = methodName(reader.short(), reader.short());
  if (!method) throw new Error(`unknown method in ${payload.toString('hex')}`);
  const values = { method };
  let bits = 0;
  let bit = 0;
  for (const { name, type } of parseFields(METHODS[method][2])) {
    if (type === 'bit') {
      if (bit === 0) bits = reader.octet();
      values[name] = (bits & (1 << bit++)) !== 0;
    } else {
      values[name] = type === 'table' ? plain(decodeTable(reader)) : reader[type]();
      bit = 0;
    }
  }
  if (!reader.done) throw new Error(`bytes left over after ${method}`);
  return values;
}
