import { isStopped } from '../../../display/cluster.js';
import { counted } from '../../../display/format.js';
import type { Resource } from '../client/resources.js';
import type { Context } from '../context.js';

export async function save({ api, output }: Context, target: Resource, body: object, otherwise = 'Updated') {
  const { created } = await api.put(target, body);
  await output.done(`${created ? 'Created' : otherwise} ${target.label}.`, { created });
}

export async function remove({ api, output }: Context, target: Resource) {
  await api.delete(target);
  await output.done(`Deleted ${target.label}.`);
}

/** Asks before a queue's or a vhost's messages are lost. Those counted in `keptField` are not. */
export function confirmLoss({ api, input }: Context, verb: string, owner: Resource, keptField?: string) {
  return input.confirm(async () => {
    const figures = await api.get<Record<string, number>>(owner);
    const count = isStopped(figures)
      ? undefined
      : figures.messages && figures.messages - (figures[keptField ?? ''] ?? 0);
    return `${verb} ${owner.label} and lose ${count === undefined ? 'its messages' : counted(count, 'message')}?`;
  });
}
