import type { MessageTrace } from '../../../broker/tracing/events.js';
import { timeline } from '../../../display/timeline.js';
import { resource, vhostAt, vhostOf } from '../client/resources.js';
import { command } from '../command.js';

export const trace = command({
  usage: 'trace <message-id>',
  describe: 'Tell what has happened to a message',
  examples: [
    ['vhosts trace-on /', 'Start recording'],
    ['trace order-7', 'The life of the message whose message_id is order-7'],
  ],
  async run(args, { api, output }) {
    const name = vhostOf(args);
    const vhost = vhostAt(name);
    if (!(await api.get<{ tracing: boolean }>(vhost)).tracing)
      throw new Error(`tracing is off in ${vhost.label}; "leveret vhosts trace-on NAME" starts it`);
    const story = await api.get<MessageTrace>(
      resource(['vhosts', name, 'trace', args['message-id']], `the trace of ${vhost.label}`),
    );
    await output.show(story, () => timeline(story));
  },
});

export const traceSwitches = [
  traceSwitch('on', 'Start the firehose and the record that "leveret trace" reads'),
  traceSwitch('off', 'Stop tracing, and forget the record'),
];

function traceSwitch(state: 'on' | 'off', describe: string) {
  return command({
    usage: `trace-${state} <name>`,
    describe,
    examples: [[`vhosts trace-${state} shop`, `Switch tracing ${state}`]],
    async run({ name }, { api, output }) {
      const vhost = vhostAt(name);
      // The PUT would create a vhost whose name is mistyped.
      await api.get(vhost);
      await api.put(vhost, { tracing: state === 'on' });
      await output.done(`Tracing is ${state} in ${vhost.label}.`);
    },
  });
}
