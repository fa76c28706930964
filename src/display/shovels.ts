import { counted } from './format.js';

type Side = 'src' | 'dest';
type ShovelEnds = Partial<Record<`${Side}_${'uri' | 'queue' | 'exchange' | 'exchange_key'}`, string>>;

export function stateOf<State>({ state, blocked_status }: { state: State; blocked_status: string }) {
  return blocked_status === 'blocked' ? ('blocked' as const) : state;
}

export function endOf(shovel: ShovelEnds, side: Side): string {
  const [uri, queue, exchange, key] = (['uri', 'queue', 'exchange', 'exchange_key'] as const).map(
    (part) => shovel[`${side}_${part}`],
  );
  if (queue !== undefined) return `queue ${queue} at ${uri}`;
  const name = exchange === undefined ? 'the same exchange' : `exchange ${exchange || 'amq.default'}`;
  return `${name}${key ? ` (${key})` : ''} at ${uri}`;
}

export function redriveOutcome({ forwarded, parked }: { forwarded: number; parked: number }): string {
  const left = parked > 0 ? ` The destination refused ${counted(parked, 'message')} again.` : '';
  return `Forwarded ${counted(forwarded, 'parked message')}.${left}`;
}

/** Such as `amqp://ada@host`. */
export function lacksPassword(uri: string): boolean {
  return /^amqps?:\/\/[^:@/]+@[^/?]/.test(uri) && !/[?&]auth_mechanism=external/i.test(uri);
}

export function withPassword(uri: string, password: string): string {
  if (!lacksPassword(uri)) throw new Error('A password needs a URI of the form amqp://user@host.');
  return uri.replace('@', `:${encodeURIComponent(password)}@`);
}
