export const PROTOCOL_HEADER = Buffer.from('AMQP\x00\x00\x09\x01', 'latin1');

export const FrameType = { method: 1, header: 2, body: 3, heartbeat: 8 } as const;

/** Type, channel and payload size. */
export const FRAME_HEAD_SIZE = 7;
/** The head and the end octet. */
export const FRAME_OVERHEAD = 8;
export const FRAME_END = 0xce;

export const MIN_FRAME_MAX = 4096;
export const FRAME_MAX = 131_072;

export const BASIC_CLASS = 60;
/** Class, weight and body size: what precedes the properties in a content header. */
export const CONTENT_HEAD_SIZE = 12;
