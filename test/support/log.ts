import { pino } from 'pino';

/** A logger to give to a broker. `log` fills with its entries, and `logged` picks those that have a text in any field. */
export function captureLog(level) {
  const log = [];
  return {
    logger: pino({ level }, { write: (line) => log.push(JSON.parse(line)) }),
    log,
    logged: (text) => log.filter((entry) => JSON.stringify(entry).includes(text)),
  };
}
