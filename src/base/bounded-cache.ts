/** A cache whose keys clients choose. When it is full it starts again from nothing. */
export class BoundedCache<Value, Key = string> {
  private readonly values = new Map<Key, Value>();

  constructor(private readonly capacity: number) {}

  get(key: Key): Value | undefined {
    return this.values.get(key);
  }

  set(key: Key, value: Value): void {
    if (this.values.size >= this.capacity && !this.values.has(key)) this.values.clear();
    this.values.set(key, value);
  }
}
