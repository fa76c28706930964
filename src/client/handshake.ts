import { PRODUCT_NAME, PRODUCT_VERSION } from '../base/product.js';
import { tableFromJson } from '../message/field-json.js';
import { FRAME_MAX, MIN_FRAME_MAX } from '../protocols/amqp/codec/frame.js';
import type { Fields, FieldsToSend } from '../protocols/amqp/codec/method-table.js';

export interface Login {
  vhost: string;
  username: string;
  password: string;
  /** PLAIN by default. */
  mechanism?: 'PLAIN' | 'AMQPLAIN' | 'EXTERNAL';
  /** 0 turns heartbeats off. By default the broker chooses. */
  heartbeatSeconds?: number;
  /** The part of the product that connects, such as `shovel`. */
  component: string;
  connectionName?: string;
  /** Beyond those that the client always has. */
  capabilities?: Record<string, boolean>;
}

/** These make the broker say what is wrong, where it would otherwise hang up or fall silent. */
const CAPABILITIES = {
  authentication_failure_close: true,
  consumer_cancel_notify: true,
  'connection.blocked': true,
  publisher_confirms: true,
  'basic.nack': true,
};

export function startOk(login: Login): FieldsToSend<'connection.start-ok'> {
  const { username, password, mechanism = 'PLAIN', connectionName } = login;
  const responses = {
    PLAIN: Buffer.from(`\0${username}\0${password}`),
    AMQPLAIN: tableFromJson({ LOGIN: username, PASSWORD: password }).encode(),
    EXTERNAL: undefined,
  };
  const clientProperties = tableFromJson({
    product: `${PRODUCT_NAME} ${login.component}`,
    version: PRODUCT_VERSION,
    ...(connectionName && { connection_name: connectionName }),
    capabilities: { ...CAPABILITIES, ...login.capabilities },
  });
  return { clientProperties, mechanism, response: responses[mechanism], locale: 'en_US' };
}

/** Takes the lower of each limit. In the broker's offer, 0 means that it has none. */
export function tuneOk(offer: Fields<'connection.tune'>, login: Login): Fields<'connection.tune-ok'> {
  const { heartbeatSeconds = offer.heartbeat } = login;
  const frameMax = Math.min(offer.frameMax || FRAME_MAX, FRAME_MAX);
  if (frameMax < MIN_FRAME_MAX) throw new Error(`the broker's frame_max is below ${MIN_FRAME_MAX}`);
  return { ...offer, frameMax, heartbeat: Math.min(offer.heartbeat || heartbeatSeconds, heartbeatSeconds) };
}
