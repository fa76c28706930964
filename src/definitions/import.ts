import type { User } from '../broker/access/users.js';
import type { Broker } from '../broker/broker.js';
import type { CatalogDraft } from '../broker/catalog-draft.js';
import { type DefinitionsFile, ImportReport, type NotApplied } from './definitions-file.js';
import { importInCluster, type Leaders, previewInCluster } from './import-cluster.js';
import { planVhost, type VhostImport } from './import-contents.js';
import { ImportDraft, type VhostScope } from './import-draft.js';
import { draftShovels, type ShovelToImport } from './import-shovels.js';
import { readUsers, type UserToImport } from './import-users.js';
import { joinPreviews, type Preview, previewCatalog } from './preview.js';
import type { VhostPlan } from './vhost-plan.js';

export interface ImportScope extends VhostScope {
  /** The creator of the shovels that name none. */
  importer?: User;
  /** In a cluster. */
  leaders?: Leaders;
}

/** Adds the files' definitions to what is there. It checks everything first, so a bad file changes nothing. */
export async function importDefinitions(
  broker: Broker,
  files: readonly DefinitionsFile[],
  scope: ImportScope = {},
): Promise<NotApplied[]> {
  const readFiles = await prepareFiles(broker, files, scope);
  let shovels: ShovelToImport[] = [];
  const split = (draft: CatalogDraft): VhostImport[] => {
    const read = readFiles(draft);
    shovels = read.shovels;
    return read.byVhost();
  };
  const inVhosts = await (scope.leaders
    ? importInCluster(broker, split, scope.leaders)
    : importOnThisNode(broker, split));
  // Last, or a shovel would declare its queues before the file does, and with other arguments.
  if (shovels.length > 0)
    await broker.change(repeatable(files, (draft) => draftShovels(shovels, scope.importer, draft)));
  return [...files.flatMap((file) => file.notApplied), ...inVhosts];
}

/** What `importDefinitions` would do now, or its refusal. It changes nothing. */
export async function previewDefinitions(
  broker: Broker,
  files: readonly DefinitionsFile[],
  scope: ImportScope = {},
): Promise<Preview> {
  const readFiles = await prepareFiles(broker, files, scope);
  const { draft, result: imports } = broker.draft((draft) => {
    const read = readFiles(draft);
    draftShovels(read.shovels, scope.importer, draft);
    return read.byVhost();
  });
  const inCatalog = {
    ...previewCatalog(broker, draft),
    notApplied: files.flatMap((file) => file.notApplied),
  };
  const inVhosts = scope.leaders
    ? await previewInCluster(imports, scope.leaders)
    : imports.map((ofVhost) => planOnThisNode(broker, ofVhost).preview());
  return joinPreviews([inCatalog, ...inVhosts]);
}

async function prepareFiles(
  broker: Broker,
  files: readonly DefinitionsFile[],
  scope: ImportScope,
): Promise<(draft: CatalogDraft) => ImportDraft> {
  const users = new Map<DefinitionsFile, UserToImport[]>();
  for (const file of files)
    users.set(file, scope.intoVhost === undefined ? await readUsers(file, broker) : []);
  return repeatable(files, (draft) => {
    const read = new ImportDraft(draft, scope);
    for (const file of files) read.add(file, users.get(file) ?? []);
    return read;
  });
}

/** A cluster runs an edit of the catalog again after a conflict. This drops what the earlier run reported. */
function repeatable<T>(files: readonly DefinitionsFile[], edit: (draft: CatalogDraft) => T) {
  const lengths = files.map(({ notApplied }) => notApplied.length);
  return (draft: CatalogDraft): T => {
    for (const [index, { notApplied }] of files.entries()) notApplied.splice(lengths[index] ?? 0);
    return edit(draft);
  };
}

async function importOnThisNode(
  broker: Broker,
  split: (draft: CatalogDraft) => VhostImport[],
): Promise<NotApplied[]> {
  const plans = await broker.change((draft) =>
    split(draft).map((ofVhost) => planOnThisNode(broker, ofVhost)),
  );
  const notApplied: NotApplied[][] = [];
  for (const plan of plans) notApplied.push(await plan.apply(broker));
  return notApplied.flat();
}

/** A vhost that has stopped must not keep the others, or the start, from their import. */
function planOnThisNode(broker: Broker, ofVhost: VhostImport): Pick<VhostPlan, 'apply' | 'preview'> {
  const vhost = broker.vhosts.get(ofVhost.record.name);
  if (vhost?.isRunning !== false) return planVhost(broker, ofVhost);
  const report = new ImportReport();
  const { message } = vhost.downError();
  for (const { entry } of ofVhost.contents) report.skip(entry, message);
  const { notApplied } = report;
  return { apply: async () => notApplied, preview: () => ({ created: [], changed: [], notApplied }) };
}
