// What etcd's errors mean. Several share one gRPC code, so its own client also tells them by their text.
import { type ServiceError, status } from '@grpc/grpc-js';
import { codeOf, messageOf } from '../../base/errors.js';

/** Without gRPC's code before it. */
export function reasonOf(error: unknown): string {
  return (error as Partial<ServiceError>).details || messageOf(error);
}

function isOutOfSpace(error: unknown): boolean {
  return reasonOf(error).includes('database space exceeded');
}

/** The request was not carried out, and a new login will do. */
export function isStaleLogin(error: unknown): boolean {
  return /invalid auth token|revision of auth store is old/.test(reasonOf(error));
}

export function isTimeout(error: unknown): boolean {
  return codeOf(error) === status.DEADLINE_EXCEEDED;
}

export function isCompacted(error: unknown): boolean {
  return reasonOf(error).includes('revision has been compacted');
}

export function isDenied(error: unknown): boolean {
  return codeOf(error) === status.PERMISSION_DENIED;
}

/** etcd is full or the login lacks rights, so other writes would be refused too. */
export function isWriteRefusal(error: unknown): boolean {
  return isOutOfSpace(error) || isDenied(error);
}

/** The request or the login is wrong, so trying again would not help. */
export function isBadRequest(error: unknown): boolean {
  if (isOutOfSpace(error) || isStaleLogin(error)) return false;
  const isTooLarge =
    codeOf(error) === status.RESOURCE_EXHAUSTED && !reasonOf(error).includes('too many requests');
  return codeOf(error) === status.INVALID_ARGUMENT || isTooLarge;
}
