import type { Percentiles } from './latency.js';
import type { Shape, ShapeName } from './shapes.js';

/** In `flow`, publishers and consumers run together. A backlog has `fill`, then `drain`. */
export type PhaseName = 'flow' | 'fill' | 'drain';

export interface PhaseReport {
  name: PhaseName;
  /** The three counts cover the whole phase, with its warm-up. */
  published: number;
  confirmed: number;
  delivered: number;
  /** The start of the measured time, in milliseconds since 1970. */
  startedAt: number;
  seconds: number;
  publishRate: number;
  deliveryRate: number;
  deliveryLatency: Percentiles | undefined;
  confirmLatency: Percentiles | undefined;
}

/** What `--json` prints. */
export interface PerfReport {
  /** Product and version. */
  broker: string;
  shape: ShapeName;
  settings: Shape & { rate: number | undefined };
  phases: PhaseReport[];
}

export function formatReport({ broker, shape, settings, phases }: PerfReport): string {
  return [`${shape} on ${broker}: ${describe(settings)}`, ...phases.flatMap(formatPhase)].join('\n');
}

export function formatWhole(value: number): string {
  return Math.round(value).toLocaleString('en-US');
}

function describe(settings: PerfReport['settings']): string {
  const parts = [
    `${formatWhole(settings.size)} B`,
    settings.persistent ? 'persistent' : 'transient',
    settings.confirm && 'confirms',
    settings.ack ? `prefetch ${formatWhole(settings.prefetch)}` : 'no-ack',
    settings.ack && settings.ackDelay > 0 && `acks after ${settings.ackDelay} ms`,
    `${formatWhole(settings.inFlight)} in flight`,
    settings.queues > 1 && `${formatWhole(settings.queues)} queues`,
    settings.priorities > 0 && `${settings.priorities} priorities`,
    settings.quorum && 'quorum queues',
    settings.rate && `a steady ${settings.rate} msg/s`,
  ];
  return parts.filter(Boolean).join(', ');
}

function formatPhase(phase: PhaseReport): string[] {
  const rows = {
    published: phase.name !== 'drain' && formatRate(phase.publishRate, phase.published),
    delivered: phase.name !== 'fill' && formatRate(phase.deliveryRate, phase.delivered),
    'publish to delivery': phase.deliveryLatency && formatLatency(phase.deliveryLatency),
    'publish to confirm': phase.confirmLatency && formatLatency(phase.confirmLatency),
  };
  const lines = Object.entries(rows).flatMap(([label, text]) => (text ? `  ${label.padEnd(21)}${text}` : []));
  return ['', `${phase.name}, measured for ${phase.seconds.toFixed(2)} s`, ...lines];
}

function formatRate(rate: number, total: number): string {
  return `${rate < 10 ? rate.toFixed(2) : formatWhole(rate)} msg/s (${formatWhole(total)} in all)`;
}

function formatLatency({ p50, p99, p999, max }: Percentiles): string {
  return Object.entries({ p50, p99, 'p99.9': p999, max })
    .map(([name, microseconds]) => `${name} ${(microseconds / 1000).toFixed(3)} ms`)
    .join(', ');
}
