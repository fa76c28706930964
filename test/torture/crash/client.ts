import { type Channel, type ChannelModel, type ConfirmChannel, connect } from 'amqplib';

/** A connection that expects to be cut off. */
export class Client {
  /** Why the connection, or one of its channels, has ended. */
  failure: Error | undefined;
  /** After this, nothing more is heard from the broker. */
  readonly closed: Promise<void>;

  private constructor(private readonly connection: ChannelModel) {
    connection.on('error', this.fail);
    this.closed = new Promise((resolve) => {
      connection.on('close', (error) => {
        this.fail(error ?? new Error('the connection closed'));
        resolve();
      });
    });
  }

  static async connect(url: string): Promise<Client> {
    return new Client(await connect(url, { noDelay: true }));
  }

  readonly fail = (error: Error): void => {
    this.failure ??= error;
  };

  async channel(): Promise<Channel> {
    return (await this.connection.createChannel()).on('error', this.fail);
  }

  async confirmChannel(): Promise<ConfirmChannel> {
    return (await this.connection.createConfirmChannel()).on('error', this.fail);
  }

  close(): Promise<void> {
    return this.connection.close();
  }
}
