import type { Transport } from './transport.js';

/** Without heartbeats the timer only frees the buffer of an idle connection. */
const CHECK_MS_WHEN_OFF = 30_000;

export interface HeartbeatOptions {
  /** Zero for no heartbeats in either direction. */
  checkMs: number;
  /** Whether a heartbeat is sent at a check, if nothing else was since the last. */
  sends: boolean;
  /** The peer is gone after this many checks in a row with nothing read. */
  silentChecks: number;
}

/** Sends heartbeats while idle, and calls `onSilent` when the peer has stopped. Returns the timer. */
export function startHeartbeat(
  transport: Transport,
  heartbeats: HeartbeatOptions,
  onSilent: () => void,
): NodeJS.Timeout {
  const isOn = heartbeats.checkMs > 0;
  let silentChecks = 0;
  const check = (): void => {
    if (!transport.hasWritten) {
      if (isOn && heartbeats.sends) transport.output().heartbeat();
      transport.flush();
      transport.shrink();
    }
    silentChecks = transport.hasRead || transport.isPausedByBroker ? 0 : silentChecks + 1;
    transport.hasRead = transport.hasWritten = false;
    if (isOn && silentChecks >= heartbeats.silentChecks) onSilent();
  };
  return setInterval(check, heartbeats.checkMs || CHECK_MS_WHEN_OFF);
}
