import { Deque } from '../../base/deque.js';
import type { TracedQueue } from '../../engine/port/tracer.js';
import type { MemoryBudget, MemoryUser } from '../../storage/memory-budget.js';
import type { MessageTrace, TraceEvent } from './events.js';

const MOST_IDS = 10_000;
const MOST_BYTES = 16 * 1024 * 1024;
const SHARE_OF_BUDGET = 1 / 16;
/** A long history keeps its start and its end. */
const FIRST_EVENTS = 20;
const MOST_EVENTS = 100;

/** In bytes, for the objects and their entries in maps. */
const HISTORY_COST = 512;
const COPY_COST = 192;
const TEXT_COST = 32;

interface History {
  readonly id: string;
  /** As JSON, whose size is known and which keeps no other object alive. */
  readonly events: string[];
  readonly copies: Set<Copy>;
  omitted: number;
  bytes: number;
}

/** A message in one queue. It is found by its row's order, so that an ack needs no body. */
export interface Copy {
  readonly history: History;
  readonly queue: TracedQueue;
  readonly order: number;
  /** Delivered, and not yet settled. */
  isOut: boolean;
}

/** The bounded record of what happened to each message id. The id that was seen first is forgotten first. */
export class Histories implements MemoryUser {
  memoryUsed = 0;

  private readonly byId = new Map<string, History>();
  private readonly byAge = new Deque<History>();
  private readonly copies = new Map<TracedQueue, Map<number, Copy>>();
  private readonly mostBytes: number;

  constructor(private readonly budget: MemoryBudget) {
    this.mostBytes = Math.min(budget.limit * SHARE_OF_BUDGET, MOST_BYTES);
    budget.join(this);
  }

  traceOf(id: string): MessageTrace | undefined {
    const history = this.byId.get(id);
    if (!history) return undefined;
    const events = history.events.map((json): TraceEvent => JSON.parse(json));
    if (history.omitted > 0) (events[FIRST_EVENTS] as TraceEvent).omitted_before = history.omitted;
    return { events, still_in: [...new Set(Array.from(history.copies, ({ queue }) => queue.name))] };
  }

  add(id: string, event: TraceEvent): void {
    const history = this.byId.get(id) ?? this.begin(id);
    const json = JSON.stringify(event);
    if (history.events.push(json) > MOST_EVENTS) {
      history.omitted++;
      this.charge(history, -costOf(history.events.splice(FIRST_EVENTS, 1)[0] as string));
    }
    this.charge(history, costOf(json));
    this.trim(this.mostBytes);
  }

  /** Notes where a message is, if its id is known. */
  place(id: string, queue: TracedQueue, order: number, isOut: boolean): void {
    const history = this.byId.get(id);
    if (!history) return;
    const known = this.copyAt(queue, order);
    if (known) {
      known.isOut = isOut;
      return;
    }
    const copy = { history, queue, order, isOut };
    this.copies.set(queue, (this.copies.get(queue) ?? new Map<number, Copy>()).set(order, copy));
    history.copies.add(copy);
    this.charge(history, COPY_COST);
    this.trim(this.mostBytes);
  }

  copyAt(queue: TracedQueue, order: number): Copy | undefined {
    return this.copies.get(queue)?.get(order);
  }

  /** One that is forgotten on the way is not visited. */
  copiesIn(queue: TracedQueue): Iterable<Copy> {
    return this.copies.get(queue)?.values() ?? [];
  }

  remove(copy: Copy): void {
    const inQueue = this.copies.get(copy.queue);
    inQueue?.delete(copy.order);
    if (inQueue?.size === 0) this.copies.delete(copy.queue);
    copy.history.copies.delete(copy);
    this.charge(copy.history, -COPY_COST);
  }

  shed(bytes: number): void {
    this.trim(Math.max(this.memoryUsed - bytes, 0));
  }

  close(): void {
    this.trim(0);
    this.budget.leave(this);
  }

  private begin(id: string): History {
    const history: History = { id, events: [], copies: new Set(), omitted: 0, bytes: 0 };
    this.byId.set(id, history);
    this.byAge.push(history);
    this.charge(history, HISTORY_COST + costOf(id));
    return history;
  }

  private trim(mostBytes: number): void {
    while (this.memoryUsed > mostBytes || this.byId.size > MOST_IDS) {
      const history = this.byAge.shift() as History;
      for (const copy of history.copies) this.remove(copy);
      this.byId.delete(history.id);
      this.charge(history, -history.bytes);
    }
  }

  private charge(history: History, bytes: number): void {
    history.bytes += bytes;
    this.memoryUsed += bytes;
    if (bytes > 0) this.budget.charge(bytes);
    else this.budget.release(-bytes);
  }
}

function costOf(text: string): number {
  return TEXT_COST + 2 * text.length;
}
