/** A broker in a process of its own, with its own ports and data. */
export interface BrokerProcess {
  readonly url: string;
  /** The management API, if it runs. */
  readonly httpUrl: string | undefined;
  /** Each start() gives a new one. */
  readonly pid: number;
  /** Crashes the broker with SIGKILL and keeps its data. */
  kill(): Promise<void>;
  /** Starts it again on the same data and ports. Resolves once it accepts a client. */
  start(): Promise<void>;
  /** Ends the process and removes the data. */
  stop(): Promise<void>;
}
