import { Command } from 'commander';
import { bindingsByKey } from '../api/binding.ts';
import { describe, groupOf, keyOf, type ResourceRef } from '../api/object.ts';
import { sourceOf, storedParts } from '../api/parts.ts';
import { hasErrors } from '../api/problem.ts';
import { didYouMean } from '../api/suggest.ts';
import { unreadIn } from '../api/tenancy.ts';
import { type Explanation, explain, explainable } from '../plan/explain.ts';
import { someOf } from '../plan/words.ts';
import { estimatedKeys } from '../report/estimates.ts';
import { explainDocument, redactedExplanation } from '../report/explain.ts';
import { healthSection } from '../report/health.ts';
import { problemsOf } from '../report/outcome.ts';
import { ESTIMATE_NOTE, problemsSection } from '../report/sections.ts';
import { membershipOf, membershipSection } from '../report/staged.ts';
import { noSuch } from '../report/words.ts';
import { fetchStatus } from './fetch-status.ts';
import type { ReadingOptions } from './load.ts';
import { addReadingOptions, DEFAULT_STATUS_BRANCH, load, planUnder } from './load.ts';
import { AT_OPTION } from './moment.ts';
import { namesKind, parseObjectName } from './object-name.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';

export const command = new Command('explain')
  .description('say why an object goes where it goes')
  .argument('<kind/name>', 'the object, as kubectl would take it')
  .argument('[path]', 'a folder, in a Git repository or not', '.')
  .option('-n, --namespace <name>', 'its namespace; needed when several have such an object')
  .option('--source <name>', 'its source in berth.yaml; needed when several have it')
  .option(...AT_OPTION)
  .addOption(outputOption('text', 'json'))
  .addHelpText(
    'after',
    `
Exits 1 when the repository has errors or the object is unschedulable.

Example:
  berth explain deployment/storefront example-repo -n shop`,
  );

addReadingOptions(command).action(async (wanted, folder, options) => {
  const { kind, name } = parseObjectName(wanted);
  const { repository, snapshot, redactor, state } = await load(folder, await optionsAt(folder, options));
  const planned = planUnder(state?.mode, snapshot);
  const problems = problemsOf(redactor, repository.problems, planned.problems);
  // First, since a broken file may be the one that declares the object.
  printDocument(problemsSection('error', problems), process.stderr);
  const objects = explainable(planned);
  const unread = unreadIn(repository).filter((one) => (options.source ?? one) === one);
  const isNamed = ({ resource, source }: (typeof objects)[number]) =>
    resource.name === name &&
    namesKind(kind, resource) &&
    (options.namespace ?? resource.namespace) === (resource.namespace ?? options.namespace) &&
    (options.source ?? source) === source;
  if (unread.length > 0 && !objects.some(isNamed)) {
    tell(`${wanted} was not found. It may be in a source that cannot be read: ${someOf(unread)}.`);
    process.exitCode = 1;
    return;
  }
  const sources = repository.config.sources?.map((source) => source.name) ?? [];
  if (options.source !== undefined && !sources.includes(options.source)) {
    throw new Error(noSuch('source', options.source, sources));
  }
  const inSource = objects.filter(({ source }) => options.source === undefined || source === options.source);
  const distinct = new Map(inSource.map(({ resource }) => [keyOf(resource), resource]));
  const where = options.source === undefined ? 'The repository' : `The source ${options.source}`;
  const key = keyOf(find([...distinct.values()], where, kind, name, options.namespace));
  const owners = inSource.filter(({ resource }) => keyOf(resource) === key).map(({ source }) => source);
  // The root has no name to give, so its version is the one that is meant without --source.
  const source = owners.includes(undefined) ? undefined : owners[0];
  if (source !== undefined && owners.length > 1) {
    throw new Error(
      `${wanted} is in several sources: ${someOf(owners.sort() as string[], 20)}. Name one with --source.`,
    );
  }
  const why = redactedExplanation(explain(planned, key, source) as Explanation, (text) => redactor.text(text));
  const estimate = estimatedKeys({ ...state }, repository, planned, snapshot.live).has(key);
  const stored = bindingsByKey(snapshot.live.bindings).get(key);
  const parts = stored ? storedParts(stored) : [];
  const own = parts.find((part) => sourceOf(part) === source) ?? stored;
  const copies = own?.status?.aggregatedStatus;
  const rollout = membershipOf(own, state?.state?.rollouts);
  if (options.output === 'json') printJson({ ...why, copies, rollout, estimate: estimate || undefined });
  else
    printDocument([
      ...explainDocument(why),
      ...membershipSection(rollout),
      ...healthSection(copies),
      ...(estimate ? [ESTIMATE_NOTE] : []),
    ]);
  if (hasErrors(problems) || (!why.scheduled && why.reason !== 'NoPolicy')) process.exitCode = 1;
});

/** With `--at`, the files and the live state are those of a past report. */
async function optionsAt(
  folder: string,
  { at, ...options }: ReadingOptions & { at?: string },
): Promise<ReadingOptions> {
  if (at === undefined) return options;
  const { ref, live, sourceCheckout, statusBranch = DEFAULT_STATUS_BRANCH } = options;
  if (ref !== undefined || live !== undefined || sourceCheckout)
    throw new Error(
      '--at chooses the files and the live state. Leave out --ref, --live, --no-live and --source-checkout.',
    );
  const { status, commit, askedAt, stale } = await fetchStatus(folder, { statusBranch, at });
  if (!status.revision) throw new Error('No commit was in force then.');
  if (stale) process.exitCode = 2;
  return { ...options, ref: status.revision, past: { commit, time: askedAt } };
}

function find(
  objects: readonly ResourceRef[],
  where: string,
  kind: string,
  name: string,
  namespace?: string,
): ResourceRef {
  const ofKind = objects.filter((object) => namesKind(kind, object));
  if (!ofKind.length) {
    const kinds = new Set(objects.map((object) => object.kind));
    throw new Error(`${where} has no object of the kind ${kind} to place.${didYouMean(kind, kinds)}`);
  }
  const named = ofKind.filter((object) => object.name === name);
  const inScope = (object: ResourceRef) => !namespace || !object.namespace || object.namespace === namespace;
  const found = named.filter(inScope);
  const inDefault = found.filter((object) => object.namespace === 'default');
  const [first, second] = inDefault.length ? inDefault : found;
  if (first && !second) return first;
  const spelled = ({ apiVersion, kind, namespace }: ResourceRef) =>
    `${[kind, groupOf(apiVersion)].filter(Boolean).join('.')}/${name}${namespace ? ` -n ${namespace}` : ''}`;
  const choices = named.map(spelled).sort().slice(0, 20).join(', ');
  if (first) throw new Error(`${kind}/${name} could be any of: ${choices}.`);
  const others = ofKind.filter(inScope).map((object) => object.name);
  const advice = choices ? ` There is ${choices}.` : didYouMean(name, others);
  throw new Error(`${where} has no ${describe({ kind: ofKind[0]?.kind ?? kind, namespace, name })}.${advice}`);
}
