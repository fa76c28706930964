import { bytes, plain, quoted } from '../../../display/format.js';
import { printable, printableJson, printableLines } from '../../../display/printable.js';
import type { MessageView } from '../../../http/views/message-json.js';
import type { Output } from './output.js';

function bodyOf({ payload, payload_encoding }: MessageView): Buffer {
  return Buffer.from(payload, payload_encoding === 'base64' ? 'base64' : 'utf8');
}

/** Prints messages as they come: as text, as one JSON array, or as bare bodies. */
export class MessagePrinter {
  private count = 0;

  constructor(
    private readonly output: Output,
    private readonly isRaw = false,
  ) {
    if (isRaw && output.isJson) throw new Error('use --raw or --json, not both');
    if (isRaw && process.stdout.isTTY)
      throw new Error('--raw is not safe on a terminal; send it to a file or a pipe');
  }

  async print(messages: MessageView[]): Promise<void> {
    for (const message of messages) await this.output.write(this.render(message, ++this.count));
  }

  async end(): Promise<void> {
    if (this.output.isJson) await this.output.write(this.count === 0 ? '[]\n' : '\n]\n');
    else if (this.count === 0) this.output.note('No messages.');
  }

  private render(message: MessageView, number: number): string | Buffer {
    if (this.isRaw) {
      const body = bodyOf(message);
      if (body.length < message.payload_bytes)
        this.output.note(`Body ${number} is cut to ${bytes(body.length)}.`);
      return body;
    }
    if (this.output.isJson) return `${number === 1 ? '[' : ','}\n${printableJson(message)}`;
    return `${number === 1 ? '' : '\n'}${describe(message, number)}\n`;
  }
}

function describe(message: MessageView, number: number): string {
  const { headers, ...properties } = message.properties;
  const shownBytes = bodyOf(message).length;
  const heading = [
    `#${number}`,
    message.exchange && `exchange ${quoted(message.exchange)}`,
    `key ${quoted(message.routing_key)}`,
    bytes(message.payload_bytes),
    shownBytes < message.payload_bytes && `cut to ${bytes(shownBytes)}`,
    message.payload_encoding === 'base64' && 'as base64',
    message.redelivered && 'redelivered',
    message.enqueued_at,
  ];
  const tables = Object.entries({ properties: plain(properties), headers: plain(headers) });
  const lines = [
    heading.filter(Boolean).join('  '),
    ...tables.flatMap(([name, text]) => (text ? `${name}: ${text}` : [])),
  ];
  // Indented, so that a body cannot pass for the next message.
  const body = printableLines(message.payload.replace(/\n$/, '')).replace(/^/gm, '    ');
  return [...lines.map(printable), body].join('\n');
}
