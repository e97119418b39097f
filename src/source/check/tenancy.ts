import { cannotBe, type Fault } from '../../api/fault.ts';
import { sameJson } from '../../api/object.ts';
import { messageOf } from '../../api/problem.ts';
import type { Source } from '../../api/source.ts';
import { isSeparate, isTenant, ownsNamespace, sharedPatterns, sharingText } from '../../api/tenancy.ts';
import { parseLocation, refOf } from '../../git/location.ts';
import { NONE } from '../../lib/collections.ts';
import { DNS_LABEL, DNS_SUBDOMAIN, nameFaults } from './identity.ts';

const PATTERN_RULE = 'Write the name of a namespace, in which * stands for any text.';

/** What is wrong with the settings that set one of `all` apart from the root. */
export function* tenancyFaults(source: Source, all: readonly Source[]): Generator<Fault> {
  yield* idleSettings(source);
  yield* namespaceFaults(source, all);
  yield* repoFaults(source);
  yield* crossings(source, all);
  if (source.serviceAccount !== undefined) yield* nameFaults(source.serviceAccount, ['serviceAccount'], DNS_SUBDOMAIN);
  for (const [index, path] of source.shared?.entries() ?? NONE) {
    if (/^$|^\/|\\/.test(path))
      yield cannotBe(['shared', index], path, 'Write a path from the folder that holds berth.yaml, with / in it.');
  }
}

function* idleSettings(source: Source): Generator<Fault> {
  for (const field of ['shared', 'serviceAccount'] as const) {
    if (source[field] !== undefined && !isTenant(source))
      yield { path: [field], text: 'is for a tenant. Give the source namespaces.' };
  }
  if (source.shared && isTenant(source) && source.repo !== undefined) {
    yield { path: ['shared'], text: "is for the main repository. In repo, a tenant reads all but others' folders." };
  }
  if (source.branch !== undefined && source.repo === undefined)
    yield { path: ['branch'], text: 'is for another repository. Give the source a repo.' };
  if (source.removals && !isSeparate(source))
    yield { path: ['removals'], text: "is for a tenant, or a source with repo. Others share the root's budget." };
}

function* namespaceFaults(source: Source, all: readonly Source[]): Generator<Fault> {
  const { namespaces, namespace, kustomize, clusters } = source;
  if (!namespaces) return;
  if (namespaces.length === 0) return yield { path: ['namespaces'], text: 'is empty. List at least one.' };
  for (const [index, pattern] of namespaces.entries()) {
    if (nameFaults(pattern.replaceAll('*', 'a'), [], DNS_LABEL).length > 0)
      yield cannotBe(['namespaces', index], pattern, PATTERN_RULE);
  }
  const named = [
    [['namespace'], namespace],
    [['kustomize', 'namespace'], kustomize?.namespace],
  ] as const;
  for (const [path, name] of named) {
    if (name !== undefined && !ownsNamespace(source, name))
      yield cannotBe(path, name, "It is not among the tenant's namespaces.");
  }
  // Where it depends on the fleet, the plan finds it.
  for (const other of all.slice(0, all.indexOf(source))) {
    const patterns = sharedPatterns(other, source);
    if (patterns && (!clusters || !other.clusters || sameJson(clusters, other.clusters)))
      return yield { path: ['namespaces'], text: sharingText(other, patterns, 'the same clusters') };
  }
}

/** No message quotes the address, since it may hold a token. */
function* repoFaults({ repo, branch }: Source): Generator<Fault> {
  try {
    const location = repo === undefined ? undefined : parseLocation(repo);
    // A forge takes a token in the user's place too.
    if (location?.kind === 'http' && (location.password || location.username)) {
      const text = 'holds a password, a token or a user. Remove it, and give it to run --source-credentials.';
      yield { path: ['repo'], text };
    }
  } catch (error) {
    yield { path: ['repo'], text: `cannot be used. ${messageOf(error)}` };
  }
  try {
    if (branch !== undefined) refOf(branch);
  } catch {
    yield cannotBe(['branch'], branch, 'Git takes no branch of that name.');
  }
}

function* crossings(source: Source, all: readonly Source[]): Generator<Fault> {
  const otherNamed = (name: string | undefined) => all.find((one) => one.name === name && one !== source);
  for (const [index, name] of source.dependsOn?.entries() ?? NONE) {
    if (isTenant(otherNamed(name)))
      yield cannotBe(['dependsOn', index], name, 'Nothing waits for a tenant. A tenant may wait for any other source.');
  }
  for (const [index, { source: name }] of source.postBuild?.substituteFrom?.entries() ?? NONE) {
    const other = otherNamed(name);
    if (!other || !(isSeparate(other) || isSeparate(source))) continue;
    const advice = 'A tenant, or a source with repo, neither gives values nor takes them. Put them under substitute.';
    yield cannotBe(['postBuild', 'substituteFrom', index, 'source'], name, advice);
  }
}
