/** Something that an import would create or change. */
export interface Change {
  kind: string;
  vhost?: string;
  name: string;
  /** What identifies it beside its name, or which fields would change. Never a possible password. */
  detail?: string;
}

/** The API's answer to the dry run of an import. */
export interface DryRun {
  created: Change[];
  changed: Change[];
  not_applied: { entry: string; name: string; reason: string }[];
}

export function summaryOf({ created, changed, not_applied: left }: DryRun): string {
  return `Dry run: ${created.length} to create, ${changed.length} to change, ${left.length} not applied. Nothing was changed.`;
}
