import type { DurationHistogram } from '../../base/histogram.js';

/** Labels in Prometheus's text form, encoded once for all the metrics of an object. */
export type Labels = string & { readonly isLabels: true };

export function labels(values: Record<string, string>): Labels {
  const pairs = Object.entries(values).map(
    ([name, value]) => `${name}="${value.replace(/[\\"\n]/g, (c) => (c === '\n' ? '\\n' : `\\${c}`))}"`,
  );
  return (pairs.length > 0 ? `{${pairs.join(',')}}` : '') as Labels;
}

export type Sample = readonly [labels: Labels, value: number];

/** Metrics of one kind of object, by name. An object has no sample where `measure` gives no number. */
export type MetricTable<Subject> = Record<
  string,
  [help: string, measure: (subject: Subject) => number | null | undefined]
>;

/** Prometheus's text format. A name that ends in `_total` is a counter, and any other a gauge. */
export class Exposition {
  private readonly lines: string[] = [];

  add(name: string, help: string, samples: number | readonly Sample[]): void {
    this.head(name, help, name.endsWith('_total') ? 'counter' : 'gauge');
    if (typeof samples === 'number') this.lines.push(`${name} ${samples}`);
    else for (const [labels, value] of samples) this.lines.push(`${name}${labels} ${value}`);
  }

  addTable<Subject>(
    prefix: string,
    table: MetricTable<Subject>,
    subjects: readonly (readonly [Labels, Subject])[],
  ): void {
    for (const [name, [help, measure]] of Object.entries(table)) {
      const samples = subjects.flatMap(([labels, subject]): Sample[] => {
        const value = measure(subject);
        return typeof value === 'number' ? [[labels, value]] : [];
      });
      this.add(prefix + name, help, samples);
    }
  }

  addHistogram(name: string, help: string, { buckets, sum, count }: DurationHistogram): void {
    this.head(name, help, 'histogram');
    for (const { bound, count } of buckets)
      this.lines.push(`${name}_bucket{le="${Number.isFinite(bound) ? bound : '+Inf'}"} ${count}`);
    this.lines.push(`${name}_sum ${sum}`, `${name}_count ${count}`);
  }

  toString(): string {
    return `${this.lines.join('\n')}\n`;
  }

  private head(name: string, help: string, type: string): void {
    this.lines.push(`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`);
  }
}
