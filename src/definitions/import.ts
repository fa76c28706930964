import type { User } from '../broker/access/users.js';
import type { Broker } from '../broker/broker.js';
import type { CatalogDraft } from '../broker/catalog-draft.js';
import { type DefinitionsFile, ImportReport, type NotApplied } from './definitions-file.js';
import { planShare, type VhostShare } from './import-contents.js';
import { ImportDraft, type VhostScope } from './import-draft.js';
import { importShared, type Leaders, previewShared } from './import-shared.js';
import { draftShovels } from './import-shovels.js';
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
  const readFiles = await readerOf(broker, files, scope);
  let read: ImportDraft | undefined;
  const split = (draft: CatalogDraft): VhostShare[] => {
    read = readFiles(draft);
    return read.shares();
  };
  const inVhosts = await (scope.leaders
    ? importShared(broker, split, scope.leaders)
    : importHere(broker, split));
  // Last, or a shovel would declare its queues before the file does, and with other arguments.
  if (read?.shovels.size) await broker.change(repeatable(files, shovelsOf(read, scope)));
  return [...files.flatMap((file) => file.notApplied), ...inVhosts];
}

/** What `importDefinitions` would do now, or its refusal. It changes nothing. */
export async function previewDefinitions(
  broker: Broker,
  files: readonly DefinitionsFile[],
  scope: ImportScope = {},
): Promise<Preview> {
  const readFiles = await readerOf(broker, files, scope);
  const { draft, result: shares } = broker.draft((draft) => {
    const read = readFiles(draft);
    shovelsOf(read, scope)(draft);
    return read.shares();
  });
  const inCatalog = {
    ...previewCatalog(broker, draft),
    notApplied: files.flatMap((file) => file.notApplied),
  };
  const inVhosts = scope.leaders
    ? await previewShared(shares, scope.leaders)
    : shares.map((share) => planHere(broker, share).preview());
  return joinPreviews([inCatalog, ...inVhosts]);
}

async function readerOf(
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

function shovelsOf({ shovels }: ImportDraft, { importer }: ImportScope): (draft: CatalogDraft) => void {
  return (draft) => {
    for (const [file, ofFile] of shovels) draftShovels(file, ofFile, importer, draft);
  };
}

function repeatable<T>(files: readonly DefinitionsFile[], edit: (draft: CatalogDraft) => T) {
  return files.reduce((inner, file) => file.repeatable(inner), edit);
}

async function importHere(
  broker: Broker,
  split: (draft: CatalogDraft) => VhostShare[],
): Promise<NotApplied[]> {
  const plans = await broker.change((draft) => split(draft).map((share) => planHere(broker, share)));
  const notApplied: NotApplied[][] = [];
  for (const plan of plans) notApplied.push(await plan.apply(broker));
  return notApplied.flat();
}

/** A vhost that has stopped must not keep the others, or the start, from their import. */
function planHere(broker: Broker, share: VhostShare): Pick<VhostPlan, 'apply' | 'preview'> {
  const vhost = broker.vhosts.get(share.record.name);
  if (vhost?.isRunning !== false) return planShare(broker, share);
  const report = new ImportReport();
  const { message } = vhost.downError();
  for (const { entry } of share.contents) report.skip(entry, message);
  const { notApplied } = report;
  return { apply: async () => notApplied, preview: () => ({ created: [], changed: [], notApplied }) };
}
