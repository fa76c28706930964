// The API merges all of a file into the vhost that it is sent to, as RabbitMQ's does. The console and the CLI do not.

const SECTIONS = ['queues', 'exchanges', 'bindings', 'policies', 'parameters'];

/** One tenant's policies would reach the queues of another. */
export function refuseSeveralVhosts(files: string[], advice: string): void {
  const { size } = new Set(files.flatMap(vhostsIn));
  const subject = files.length > 1 ? 'This folder' : 'This file';
  if (size > 1) throw new Error(`${subject} has ${size} vhosts, which would be merged into one. ${advice}`);
}

/** None for a malformed file: the broker says better what is wrong with it. */
function vhostsIn(text: string): string[] {
  try {
    const lists: Record<string, ({ vhost?: string } | null)[] | undefined> = JSON.parse(text);
    return SECTIONS.flatMap((kind) => lists[kind] ?? []).flatMap((entry) => entry?.vhost ?? []);
  } catch {
    return [];
  }
}
