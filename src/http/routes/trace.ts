import { preconditionFailed } from '../../base/errors.js';
import { TRACE_EXCHANGE } from '../../broker/topology/names.js';
import { Reply, route } from '../route.js';

export const traceRoutes = [
  route(
    'GET /api/vhosts/:vhost/trace/:id',
    { role: 'management', summary: 'Tell what has happened to the messages with an id' },
    ({ caller, params: { vhost: name, id } }) => {
      const { access, vhost } = caller.session(name);
      // A trace names any queue of the vhost, so it needs the same permissions as a binding to the whole
      // firehose.
      access.require('read', 'exchange', TRACE_EXCHANGE);
      access.requireTopic('read', TRACE_EXCHANGE, '#');
      if (!vhost.tracer) throw preconditionFailed(`tracing is off in vhost '${name}'`);
      const story = vhost.tracer.traceOf(id);
      if (story) return { vhost: name, message_id: id, ...story };
      return new Reply(404, {
        error: 'Object Not Found',
        reason: `no record of message id '${id}' in vhost '${name}': it has not been seen since tracing began, or has been forgotten`,
      });
    },
  ),
];
