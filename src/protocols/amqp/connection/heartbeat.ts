import type { Transport } from './transport.js';

/** Checks come twice per interval, and a peer may be silent for two intervals. */
const MOST_SILENT_CHECKS = 4;
/** Without heartbeats the timer only frees the buffer of an idle connection. */
const CHECK_MS_WHEN_OFF = 30_000;

/** Sends heartbeats while idle, and calls `onSilent` when the peer has stopped. Returns the timer. */
export function startHeartbeat(transport: Transport, seconds: number, onSilent: () => void): NodeJS.Timeout {
  let silentChecks = 0;
  const check = (): void => {
    if (!transport.hasWritten) {
      if (seconds > 0) transport.output().heartbeat();
      transport.flush();
      transport.shrink();
    }
    silentChecks = transport.hasRead || transport.isHeldByBroker ? 0 : silentChecks + 1;
    transport.hasRead = transport.hasWritten = false;
    if (seconds > 0 && silentChecks > MOST_SILENT_CHECKS) onSilent();
  };
  return setInterval(check, seconds > 0 ? seconds * 500 : CHECK_MS_WHEN_OFF);
}
