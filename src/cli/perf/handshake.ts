import { PRODUCT_NAME, PRODUCT_VERSION } from '../../base/product.js';
import { FieldTable } from '../../message/field-table.js';
import { FieldValue } from '../../message/field-value.js';
import { FRAME_MAX } from '../../protocols/amqp/codec/frame.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';

/** The channel that `handshake` opens. */
export const FIRST_CHANNEL = 1;

const CLIENT_PROPERTIES = FieldTable.of({
  product: FieldValue.text(`${PRODUCT_NAME} perf`),
  version: FieldValue.text(PRODUCT_VERSION),
  // These make the broker say what is wrong, where it would otherwise hang up or fall silent.
  capabilities: FieldTable.of({
    authentication_failure_close: FieldValue.bool(true),
    consumer_cancel_notify: FieldValue.bool(true),
    'connection.blocked': FieldValue.bool(true),
  }).toValue(),
});

/** Logs in, opens the vhost and a channel, and returns the broker's product and version. */
export async function handshake(connection: Connection, endpoint: Endpoint): Promise<string> {
  const { serverProperties } = await connection.expect('connection.start');
  connection.send(0, 'connection.start-ok', {
    clientProperties: CLIENT_PROPERTIES,
    mechanism: 'PLAIN',
    response: Buffer.from(`\0${endpoint.username}\0${endpoint.password}`),
    locale: 'en_US',
  });

  const offer = await connection.expect('connection.tune');
  const frameMax = Math.min(offer.frameMax || FRAME_MAX, FRAME_MAX);
  connection.writer.frameMax = frameMax;
  connection.send(0, 'connection.tune-ok', { ...offer, frameMax });
  if (offer.heartbeat > 0) connection.sendHeartbeatsEvery((offer.heartbeat * 1000) / 2);

  await connection.call(0, 'connection.open', { virtualHost: endpoint.vhost });
  await connection.call(FIRST_CHANNEL, 'channel.open', {});
  return `${serverProperties.get('product') ?? 'unknown'} ${serverProperties.get('version') ?? ''}`.trim();
}
