import { bytes, counted, quoted } from '../../../display/format.js';
import { explainMissing, path, request } from '../../api/client.js';
import type { Named, QueueDetail } from '../../api/shapes.js';
import type { Action } from '../../forms/action.js';
import type { Field } from '../../forms/fields.js';
import type { Outcome } from '../../shell/notices.js';
import { go, queryString } from '../../state/place.js';
import { publish } from '../messages/publish.js';

const COUNT: Field = { name: 'count', label: 'How many', example: 'All that are ready', isShort: true };

export function queuePath({ vhost, name }: Named): string {
  return path`queues/${vhost}/${name}`;
}

/** The actions that the user is permitted, and that apply to this type of queue. */
export function queueActions(queue: QueueDetail): (Action | false)[] {
  const { permitted, exclusive, type } = queue;
  const mayTake = permitted.read && !exclusive && type !== 'stream';
  const mayConfigure = permitted.configure && !exclusive;
  return [
    permitted.publish && publish({ vhost: queue.vhost, name: '' }, queue.name),
    mayTake && permitted.publish && redrive(queue),
    mayTake && permitted.publish && move(queue),
    mayConfigure && (queue.paused ? resume(queue) : pause(queue)),
    mayTake && purge(queue),
    mayConfigure && remove(queue),
  ];
}

function redrive(queue: QueueDetail): Action {
  return {
    label: 'Redrive',
    title: `Redrive from ${quoted(queue.name)}`,
    explain: 'Each dead letter goes back to the queue that it last died in. Other messages stay here.',
    fields: [COUNT],
    run: (answers) => transfer(`${queuePath(queue)}/redrive`, { count: answers.number('count', 1) }, 'back'),
  };
}

function move(queue: QueueDetail): Action {
  return {
    label: 'Move',
    title: `Move messages from ${quoted(queue.name)}`,
    explain: 'Ready messages go to the end of another queue, unchanged. It stops if that queue is full.',
    fields: [
      {
        name: 'destination',
        label: 'To the queue',
        suggest: path`queues/${queue.vhost}`,
        isRequired: true,
        isShort: true,
      },
      COUNT,
    ],
    async run(answers) {
      const destination = answers.text('destination');
      const body = { destination, count: answers.number('count', 1) };
      return transfer(`${queuePath(queue)}/move`, body, `to ${quoted(destination)}`).catch(
        explainMissing(`queue ${quoted(destination)}`),
      );
    },
  };
}

async function transfer(target: string, body: object, where: string): Promise<Outcome> {
  const { moved, skipped } = await request<{ moved: number; skipped: number }>('POST', target, body);
  const text = `Moved ${counted(moved, 'message')} ${where}.`;
  if (skipped === 0) return { tone: 'good', text };
  return {
    tone: 'warn',
    text: `${text} Left ${counted(skipped, 'message')} with no queue to go to, or a full one.`,
  };
}

function pause(queue: QueueDetail): Action {
  return {
    label: 'Pause',
    title: `Pause ${quoted(queue.name)}`,
    explain: 'Deliveries stop until it is resumed, also across a restart. Publishing and expiry go on.',
    run: () => request('POST', `${queuePath(queue)}/actions`, { action: 'pause' }).then(() => 'Paused.'),
  };
}

function resume(queue: QueueDetail): Action {
  return {
    label: 'Resume',
    title: `Resume ${quoted(queue.name)}`,
    explain: `Its consumers start on ${counted(queue.messages_ready, 'ready message')}.`,
    run: () => request('POST', `${queuePath(queue)}/actions`, { action: 'resume' }).then(() => 'Resumed.'),
  };
}

function purge(queue: QueueDetail): Action {
  const waiting = queue.messages - queue.messages_unacknowledged;
  const pending = waiting - queue.messages_ready;
  return {
    label: 'Purge',
    title: `Purge ${quoted(queue.name)}?`,
    loses: `${counted(waiting, 'message')}${pending > 0 ? `, with the ${counted(pending, 'delayed, retrying or held one')},` : ''} and any that come before you confirm will be lost for good. They are not dead-lettered. Unacked messages stay with their consumers.`,
    run: () => request('DELETE', `${queuePath(queue)}/contents`).then(() => 'Purged.'),
  };
}

function remove(queue: QueueDetail): Action {
  const groups = queue.consumer_groups ? `, the positions of ${counted(queue.consumer_groups, 'group')}` : '';
  const consumers = queue.consumers > 0 ? ` ${counted(queue.consumers, 'consumer')} will be cancelled.` : '';
  // "0 messages" must still be true when it is deleted, and if-empty does not count unacked ones.
  const isIdle = queue.messages + queue.consumers === 0;
  const conditions = queryString({
    'if-empty': queue.messages === 0 || undefined,
    'if-unused': isIdle || undefined,
  });
  const later = isIdle ? '' : ', any that come before you confirm';
  return {
    label: 'Delete',
    title: `Delete ${quoted(queue.name)}?`,
    loses: `Its ${counted(queue.messages, 'message')} (${bytes(queue.message_bytes)})${later}${groups} and its bindings will be lost for good.${consumers}`,
    async run() {
      await request('DELETE', queuePath(queue) + conditions);
      go([queue.type === 'stream' ? 'streams' : 'queues']);
      return `Deleted ${quoted(queue.name)}.`;
    },
  };
}
