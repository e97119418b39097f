import { recordedClusters } from '../api/binding.ts';
import type { Cluster, ClusterSpec } from '../api/cluster.ts';
import { isKind } from '../api/kinds.ts';
import { canonicalJson } from '../api/object.ts';
import type { Problem } from '../api/problem.ts';
import type { Sourced } from '../api/repository.ts';
import type { FleetState } from '../api/state.ts';
import { declaredOn } from '../api/stored.ts';
import type { Desired } from '../gates/types.ts';
import { append, sortedSet } from '../lib/collections.ts';
import type { Observed } from './types.ts';

/** Which names stand for which servers. */
export interface Identities {
  readonly state: Pick<FleetState, 'clusterIds' | 'renamed'>;
  /** Every name of a server that has several at once. */
  readonly twins: ReadonlySet<string>;
  /** Those of them that are offered to no workload. */
  readonly ignored: ReadonlySet<string>;
  readonly problems: readonly Problem[];
}

/** A cluster is known by the UID of its kube-system namespace. Where that cannot be read, its id or address has to do. */
export function identify({ objects }: Desired['repository'], { stored, clusterIds, karmada }: Observed): Identities {
  const inGit = objects.filter((from): from is Sourced<Cluster> => isKind(from.object, 'Cluster'));
  const declared = new Map(inGit.map((from) => [from.object.metadata.name, from]));
  const onHub = new Map(stored.clusters.map((cluster) => [cluster.metadata.name, cluster]));
  const hasJoined = (cluster: Cluster) =>
    stored.state.hub && !declaredOn(cluster).git && !cluster.metadata.deletionTimestamp;
  const listed = sortedSet([
    ...declared.keys(),
    ...stored.clusters.filter(hasJoined).map(({ metadata }) => metadata.name),
  ]);
  const uids = new Map([...Object.entries(stored.state.clusterIds ?? {}), ...(clusterIds ?? [])]);
  const isInUse = (name: string) => stored.bindings.some((binding) => recordedClusters(binding).includes(name));
  const gone = sortedSet([...onHub.keys(), ...uids.keys()]).filter(
    (name) => !listed.includes(name) && (onHub.has(name) || isInUse(name)),
  );

  const specOf = (name: string): ClusterSpec => ({ ...onHub.get(name)?.spec, ...declared.get(name)?.object.spec });
  /** A gateway may serve many clusters at one address, so unless a name is new, the credentials have to match too. */
  const signsOf = (name: string, strictly: boolean) => {
    const { id, apiEndpoint, secretRef } = specOf(name);
    const address =
      apiEndpoint &&
      (!strictly || secretRef) &&
      canonicalJson([apiEndpoint.replace(/^https:\/\/|\/+$/g, ''), strictly && secretRef]);
    return [uids.get(name), id, address].filter((sign): sign is string => Boolean(sign));
  };
  const finderAmong = (names: readonly string[], strictly: boolean) => {
    const bySign = new Map<string, string[]>();
    for (const name of names) for (const sign of signsOf(name, strictly)) append(bySign, sign, name);
    const mayBe = (a: string, b: string) => !uids.has(a) || !uids.has(b) || uids.get(a) === uids.get(b);
    return (name: string) =>
      sortedSet(signsOf(name, strictly).flatMap((sign) => bySign.get(sign) ?? [])).filter((other) =>
        mayBe(name, other),
      );
  };

  const [twins, ignored, problems] = [new Set<string>(), new Set<string>(), [] as Problem[]];
  const refuse = (name: string, kept: string, why: string) => {
    twins.add(name).add(kept);
    if (!isInUse(name)) ignored.add(name);
    const { file, line } = declared.get(name) ?? {};
    const message = `The Cluster ${name} is the same server as ${kept}. ${why} Until then nothing is removed from it.`;
    problems.push({ severity: 'error', file, line, message });
  };
  const namesOfServer = finderAmong(listed, true);
  for (const name of listed) {
    const names = namesOfServer(name);
    const kept = names.length > 1 && (names.find(isInUse) ?? names.find((each) => onHub.has(each)) ?? names[0]);
    if (kept && kept !== name) refuse(name, kept, 'Keep one of the two names.');
  }

  const renamed = new Map(Object.entries(stored.state.renamed ?? {}).filter(([former]) => !listed.includes(former)));
  const offered = gone.length > 0 ? listed.filter((name) => !ignored.has(name)) : [];
  const newcomers = offered.filter((name) => !onHub.has(name));
  const finders = [finderAmong(offered, true), finderAmong(newcomers, false)];
  for (const former of gone) {
    const [name, other] = sortedSet(finders.flatMap((find) => find(former)));
    const newcomer = newcomers.find((each) => !uids.has(each));
    if (!name && newcomer && !clusterIds && uids.has(former) && !renamed.has(former)) {
      const message = `If ${newcomer} is ${former} under a new name, the daemon will see that and move nothing. For a preview to see it too, give it spec.id: ${uids.get(former)}.`;
      problems.push({ severity: 'warning', message });
    }
    if (!name || other) continue;
    if (!karmada) renamed.set(former, name);
    else if (isInUse(former))
      refuse(name, former, 'Karmada cannot rename a cluster: restore its name, or drain it first.');
  }
  const currentNames = [...renamed].map(([former, name]) => [former, renamed.get(name) ?? name] as const);
  const isKnown = (name: string) => listed.includes(name) || gone.includes(name);
  const state = {
    clusterIds: recordOrNone([...uids].filter(([name]) => isKnown(name))),
    renamed: recordOrNone(currentNames.filter(([, name]) => isKnown(name))),
  };
  return { state, twins, ignored, problems };
}

const recordOrNone = (entries: readonly (readonly [string, string])[]) =>
  entries.length > 0 ? Object.fromEntries(entries) : undefined;
