import type { ObjectPattern } from '../../api/build-settings.ts';
import { textAt } from '../../api/fault.ts';
import { canonicalJson, describe, refOf, valueAt } from '../../api/object.ts';
import { ARGO_HOOK, ARGO_WAVE, HELM_HOOK, listedIn, numberIn } from '../../api/ordering.ts';
import type { Sourced } from '../../api/repository.ts';
import { groupBy } from '../../lib/collections.ts';
import { runsOnInstall } from '../../source/build/helm.ts';
import { baseOf, joined, parentOf } from '../../source/files.ts';
import { listAt, mapAt, otherFields } from '../fields.ts';
import { type Inventory, isOfKind } from '../inventory.ts';
import { omitting, patternOf } from '../omit.ts';
import { kustomizationsIn } from '../overlays.ts';
import { outermost, type Proposal } from '../proposal.ts';
import { addClusterSecret, IN_CLUSTER, isClusterSecret } from './destinations.ts';
import { ApplicationWalk, type DeclaredApplication, isApplication } from './follow.ts';

const MAKES_APPLICATIONS = /^kind: *["']?Application(Set)?["']?\s*$/m;
/** What Berth does in any case. */
const USUAL_OPTION = /^(CreateNamespace|ServerSideApply|ApplyOutOfSyncOnly|SkipDryRunOnMissingResource)=true$/;

/** A file, a kustomization or a chart that has Applications, and that someone may have applied by hand. */
interface Start {
  readonly folder: string;
  readonly declared: readonly DeclaredApplication[];
  readonly files: readonly string[];
}

/** A source for each source of each Argo CD Application. Undefined if there are none. */
export async function fromArgo(inventory: Inventory): Promise<Proposal | undefined> {
  const { written, clusters, notCarried } = inventory;
  const all = await findStarts(inventory);
  if (all.length === 0) return undefined;
  for (const { value } of written) if (isClusterSecret(value)) addClusterSecret(clusters, value);

  // A first walk from each start shows which of them another delivers. What it learns of clusters may not hold.
  const known = clusters.all.length;
  const reached = new Map<Start, Set<string | undefined>>();
  for (const start of all) {
    const { sources } = await new ApplicationWalk(inventory).follow(start.declared, IN_CLUSTER.name);
    reached.set(start, new Set(sources.flatMap(({ trial }) => trial.objects.map(({ file }) => file))));
  }
  clusters.all.length = known;
  const starts = outermost(all, (from, to) => to.declared.every(({ file }) => reached.get(from)?.has(file)));

  const walk = new ApplicationWalk(inventory);
  const areRivals = defineOneTwice(starts);
  for (const start of starts) {
    await walk.follow(start.declared, (areRivals && baseOf(start.folder)) || IN_CLUSTER.name);
  }
  for (const { subject, reason } of walk.failures) notCarried.add(reason, subject);
  for (const one of walk.carried) noteLostFields(inventory, one);
  for (const warning of walk.sources.flatMap(({ trial }) => trial.warnings)) {
    const [, subject, reason] = /^(.*?): left out, (because .*?\.)(?: |$)/.exec(warning) ?? [];
    if (subject) notCarried.add(`Left out, ${reason}`, subject);
  }
  const sources = walk.sources.flatMap((source) =>
    omitting(source, (sourced) => leftOut(inventory, sourced) ?? strayHelmHook(inventory, sourced)),
  );
  const accountedFor = [...starts.flatMap(({ files }) => files), ...walk.sources.flatMap(({ trial }) => trial.files)];
  return { madeFrom: 'Argo CD Applications', sources, accountedFor };
}

async function findStarts(inventory: Inventory): Promise<Start[]> {
  const { files, written, notCarried } = inventory;
  const starts: Start[] = [];
  const build = async (folder: string, settings: Parameters<Inventory['try']>[1]) => {
    const { objects, errors } = await inventory.try('start', settings);
    const declared = objects.filter(({ object }) => isApplication(object));
    if (errors[0]) notCarried.add(`Its Applications cannot be read: ${errors[0]}`, inventory.shown(folder));
    const read = [files.name(joined(folder, 'Chart.yaml')), ...declared.flatMap(({ file }) => file ?? [])];
    if (declared.length > 0) starts.push({ folder, declared, files: read });
  };
  const byFile = groupBy(
    written.filter(({ value }) => isApplication(value)),
    ({ path }) => path,
  );
  const raw = new Set(byFile.keys());
  for (const { folder, inputs, isIncluded } of byFile.size > 0 ? await kustomizationsIn(inventory) : []) {
    if (!inputs.some((path) => byFile.has(path))) continue;
    for (const path of inputs) raw.delete(path);
    if (!isIncluded) await build(folder, { path: inventory.shown(folder), kustomize: {} });
  }
  for (const path of raw) {
    const declared = (byFile.get(path) ?? []).map(({ value }) => ({ object: value, file: files.name(path) }));
    starts.push({ folder: parentOf(path), declared, files: [files.name(path)] });
  }
  for (const folder of inventory.charts) {
    const templates = files.under(joined(folder, 'templates'));
    const texts = await Promise.all(templates.map(({ path }) => inventory.text(path)));
    if (texts.some((text) => MAKES_APPLICATIONS.test(text) && text.includes('argoproj.io/'))) {
      await build(folder, { charts: [{ path: inventory.shown(folder) }] });
    }
  }
  return starts;
}

/** One Argo CD cannot have two Applications of one name, so each folder is then for an Argo CD of its own. */
function defineOneTwice(starts: readonly Start[]): boolean {
  const objects = starts.flatMap(({ declared }) => declared.map(({ object }) => object));
  const byName = groupBy(objects, (object) => `${textAt(object, 'kind')} ${textAt(object, 'metadata', 'name')}`);
  return [...byName.values()].some((same) => new Set(same.map((one) => canonicalJson(mapAt(one, 'spec')))).size > 1);
}

/** Argo CD's own objects. */
function leftOut({ notCarried }: Inventory, { object }: Sourced): ObjectPattern | undefined {
  const subject = describe(refOf(object));
  const isProject = isOfKind(object, 'argoproj.io', 'AppProject');
  if (isProject) notCarried.add("Argo CD's own projects are not delivered.", subject);
  else if (!isApplication(object)) return undefined;
  else if (numberIn(object, ARGO_WAVE)) {
    notCarried.add(
      'Sync waves order the objects of one source. To order the sources of these, use dependsOn.',
      subject,
    );
  }
  return { group: 'argoproj.io', kind: object.kind };
}

/** Argo CD honours Helm's hooks in any manifest, and Berth only in a chart. One for uninstalling would run at once. */
function strayHelmHook({ notCarried }: Inventory, { object, release }: Sourced): ObjectPattern | undefined {
  const hooks = listedIn(object, HELM_HOOK).filter((hook) => hook !== 'crd-install');
  if (release || hooks.length === 0 || listedIn(object, ARGO_HOOK).length > 0) return undefined;
  const subject = describe(refOf(object));
  if (runsOnInstall(object)) {
    const advice = `To keep their order, give them ${ARGO_HOOK} and ${ARGO_WAVE}.`;
    notCarried.add(`Helm hooks outside a chart are delivered as ordinary objects. ${advice}`, subject);
    return undefined;
  }
  notCarried.add("Helm's test, delete and rollback hooks are left out.", subject);
  return patternOf(object);
}

function noteLostFields({ notCarried }: Inventory, { application, subject, lost }: ApplicationWalk['carried'][number]) {
  const [spec, policy] = [mapAt(application, 'spec'), mapAt(application, 'spec', 'syncPolicy')];
  if (spec.project && spec.project !== 'default') {
    notCarried.add(
      "project: Berth applies with its own credentials, so the project's limits no longer hold.",
      `${subject} (${spec.project})`,
    );
  }
  if (application && (!policy.automated || valueAt(policy, ['automated', 'enabled']) === false)) {
    notCarried.add('Manual sync: Berth applies each commit, and repairs drift.', subject);
  } else if (application && !['prune', 'selfHeal'].every((field) => valueAt(policy, ['automated', field]))) {
    notCarried.add(
      'Automated sync without prune or selfHeal: Berth removes what leaves Git, and repairs drift.',
      subject,
    );
  }
  const options = listAt(policy, 'syncOptions').filter((option) => !USUAL_OPTION.test(String(option)));
  for (const field of [
    ...lost,
    ...otherFields(spec, 'project source sources destination syncPolicy'),
    ...otherFields(policy, 'automated syncOptions').map((name) => `syncPolicy.${name}`),
    ...options.map((option) => `The sync option ${option}`),
  ]) {
    notCarried.add(`${field}: Berth has no such setting.`, subject);
  }
}
