import { onTestFinished } from 'vitest';

/** Moves this process's clocks, which go on running. Timers that are already set stay as they are. */
export function controlTime() {
  const [wall, monotonic] = [Date.now, performance.now.bind(performance)];
  let [stepped, passed] = [0, 0];
  // Not spies, which would keep a record of every call.
  Date.now = () => wall() + stepped + passed;
  Object.defineProperty(performance, 'now', { value: () => monotonic() + passed, configurable: true });
  onTestFinished(() => {
    Date.now = wall;
    Reflect.deleteProperty(performance, 'now');
  });
  return {
    /** Sets the wall clock forward or back, as an operator or NTP does. */
    step(ms) {
      stepped += ms;
    },
    /** As if so much time had gone by. */
    pass(ms) {
      passed += ms;
    },
  };
}
