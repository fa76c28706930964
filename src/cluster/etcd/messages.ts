// The part of etcd's gRPC API that a cluster uses. Only the numbers and types of the fields reach the wire.
import protobuf from 'protobufjs';

const { root } = protobuf.parse(`
  syntax = "proto2";
  message Header { optional int64 revision = 3; }
  message Entry { optional string key = 1; optional int64 changedAt = 3; optional string value = 5; }
  message Span {
    optional string key = 1; optional string end = 2; optional int64 revision = 4;
    optional bool keysOnly = 8; optional bool countOnly = 9; optional int64 changedFrom = 10;
  }
  message Found { optional Header header = 1; repeated Entry entries = 2; optional int64 count = 4; }
  message Put { optional string key = 1; optional string value = 2; optional int64 lease = 3; }
  message Step { optional Put put = 2; optional Span remove = 3; optional Transaction nested = 4; }
  message Condition { optional int32 target = 2; optional string key = 3; optional int64 changedAt = 6; }
  message Transaction { repeated Condition conditions = 1; repeated Step steps = 2; }
  message Outcome { optional bool succeeded = 2; }
  message Compaction { optional int64 revision = 1; }
  message NewLease { optional int64 seconds = 1; optional int64 id = 2; }
  message Lease { optional int64 id = 1; }
  message LeaseState { optional int64 seconds = 3; }
  message Watch { optional Span span = 1; }
  message Login { optional string name = 1; optional string password = 2; }
  message Token { optional string token = 2; }
  message Ignored {}
`);

function method(path: string, request: string, response: string) {
  const [asked, answered] = [root.lookupType(request), root.lookupType(response)];
  return {
    path: `/etcdserverpb.${path}`,
    encode: (fields: object) => asked.encode(fields).finish() as Buffer,
    decode: (bytes: Buffer): object =>
      answered.toObject(answered.decode(bytes), { longs: Number, defaults: true }),
  };
}

export type Method = ReturnType<typeof method>;

export const Methods = {
  range: method('KV/Range', 'Span', 'Found'),
  transact: method('KV/Txn', 'Transaction', 'Outcome'),
  compact: method('KV/Compact', 'Compaction', 'Ignored'),
  grant: method('Lease/LeaseGrant', 'NewLease', 'LeaseState'),
  renew: method('Lease/LeaseKeepAlive', 'Lease', 'LeaseState'),
  revoke: method('Lease/LeaseRevoke', 'Lease', 'Ignored'),
  watch: method('Watch/Watch', 'Watch', 'Ignored'),
  logIn: method('Auth/Authenticate', 'Login', 'Token'),
};

/** A condition's target: the revision at which its key last changed. */
export const CHANGED_AT = 2;
