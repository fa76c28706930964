/** The order of first deliveries within one life. Ids rise in the order of publishing. */
export class Order {
  private readonly lastIds = new Map<string, number>();
  private readonly lastPriorities = new Map<string, number>();

  /** @param isQuiet nothing is published, so no higher priority can arrive late */
  constructor(private readonly isQuiet: boolean) {}

  /** Says what is wrong with this delivery coming next, if anything is. */
  next(queue: string, priority: number, id: number): string | undefined {
    const level = `${queue} ${priority}`;
    const lastId = this.lastIds.get(level) ?? 0;
    const lastPriority = this.lastPriorities.get(queue) ?? priority;
    this.lastIds.set(level, id);
    this.lastPriorities.set(queue, priority);
    if (id < lastId) return `came after message ${lastId}`;
    return this.isQuiet && priority > lastPriority ? `came after priority ${lastPriority}` : undefined;
  }
}
