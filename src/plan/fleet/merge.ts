import { capabilitiesOf } from '../../api/capabilities.ts';
import { CEILING_ANNOTATION, parseCeiling } from '../../api/ceiling.ts';
import type { Cluster, Taint } from '../../api/cluster.ts';
import { timestamp } from '../../api/object.ts';
import { messageOf, type Problem } from '../../api/problem.ts';
import { factsOf } from '../../api/selectors.ts';
import { DECLARED_ANNOTATION, declaredOn, FORMAT_ANNOTATION } from '../../api/stored.ts';
import { without } from '../../api/values.ts';
import { defined, sortedSet } from '../../lib/collections.ts';
import type { Catalog } from '../catalog.ts';
import { nodeSetOf } from '../nodes/node-set.ts';
import { withRemedies } from '../remedies.ts';
import type { PlannedCluster, Snapshot } from '../types.ts';
import { someOf, warning } from '../words.ts';
import { capacityOf, upToCeiling, withNodes } from './capacity.ts';
import { apisOf, type ClusterState } from './cluster-info.ts';
import { declare, hasDeclaredCapacity, overlay } from './declaration.ts';
import { isReady, vanishedTogether } from './outage.ts';
import { mergeTaints, policyTaints, taintId } from './taints.ts';

const KARMADA_OUTAGE_KEYS = ['cluster.karmada.io/not-ready', 'cluster.karmada.io/unreachable'];

/** Git's Clusters and the live ones as one fleet, sorted by name, with the taints and remedy actions in force. */
export function mergeClusters(catalog: Catalog, snapshot: Snapshot, problems: Problem[]) {
  const forKarmada = snapshot.schedulerName !== undefined;
  const now = timestamp(snapshot.now);
  const taintPolicies = catalog.sorted('ClusterTaintPolicy').map(({ object }) => object);
  const remedies = catalog.all('Remedy').map(({ object }) => object);
  const policyIds = new Set(taintPolicies.flatMap(({ spec }) => spec.taints.map(taintId)));
  const members = pairUp(catalog, snapshot.live.clusters);
  const suspects = vanishedTogether(members.filter(({ removed }) => !removed).map(({ merged }) => merged));
  const inventory = { clusters: [] as PlannedCluster[], states: [] as ClusterState[] };
  let failoverBlocked = false;

  for (const { name, git, before, merged, removed } of members) {
    const suspect = suspects.has(name);
    const asked = policyTaints(merged, forKarmada || removed ? [] : taintPolicies, before);
    // With no taint no timer runs, so clusters that come back one by one each get their full toleration.
    const wanted = asked.wanted.filter(({ effect }) => !suspect || effect !== 'NoExecute');
    const live = merged.spec?.taints ?? [];
    const sources = { live, git: git?.spec?.taints ?? [], wanted, lifted: asked.lifted };
    const { taints, own } = mergeTaints(sources, removed ? undefined : before.taints, now);
    const declaration = removed ? undefined : declare(merged, git, taints, own, forKarmada);
    const annotations = declaration && { ...merged.metadata.annotations, ...declaration.metadata.annotations };
    const cluster: Cluster = {
      ...merged,
      metadata: annotations ? { ...merged.metadata, annotations } : merged.metadata,
      spec: defined({ ...merged.spec, taints: taints.length > 0 ? taints : undefined }),
      status: forKarmada ? merged.status : withRemedies(merged, git, remedies, now),
    };
    const ready = isReady(cluster);
    const remedyActions = sortedSet(cluster.status?.remedyActions ?? []);
    inventory.clusters.push({ name, cluster, declaration, inGit: git !== undefined, removed, ready, remedyActions });

    const isAutomatic = (taint: Taint) =>
      !own?.git.includes(taintId(taint)) && (policyIds.has(taintId(taint)) || KARMADA_OUTAGE_KEYS.includes(taint.key));
    failoverBlocked ||= suspect && [...asked.wanted, ...taints].some((t) => t.effect === 'NoExecute' && isAutomatic(t));
    inventory.states.push({
      facts: factsOf(cluster),
      taints: taints.map((taint) => ({ ...taint, automatic: isAutomatic(taint) })),
      ready,
      removed: removed || merged.metadata.deletionTimestamp !== undefined,
      suspect,
      apis: cluster.status?.apiEnablements && apisOf(cluster.status.apiEnablements),
      ...readCapacity(cluster, problems),
      capabilities: capabilitiesOf(cluster)?.id ?? '',
      // Berth's own change as it writes, and each change would have everything scheduled again.
      annotations: without(cluster.metadata.annotations, [DECLARED_ANNOTATION, FORMAT_ANNOTATION]),
    });
  }
  if (failoverBlocked) {
    const message = `More than half of the clusters stopped being ready together (${someOf(sortedSet(suspects))}), so nothing fails over. Check Berth's own network; to move work anyway, add a NoExecute taint in Git.`;
    problems.push({ severity: 'warning', message });
  }
  return inventory;
}

function pairUp(catalog: Catalog, liveClusters: readonly Cluster[]) {
  const inGit = new Map(catalog.all('Cluster').map(({ object }) => [object.metadata.name, object]));
  const onHub = new Map(liveClusters.map((cluster) => [cluster.metadata.name, cluster]));
  return sortedSet([...inGit.keys(), ...onHub.keys()]).map((name) => {
    const git = inGit.get(name);
    const before = declaredOn(onHub.get(name));
    const removed = !git && before.git !== undefined;
    return { name, git, before, removed, merged: overlay(name, git, onHub.get(name), before) };
  });
}

function readCapacity(cluster: Cluster, problems: Problem[]): Pick<ClusterState, 'capacity' | 'declaredCapacity'> {
  const read = <From, T>(from: From | undefined, parse: (from: From) => T, path: string[]): T | undefined => {
    try {
      return from === undefined ? undefined : parse(from);
    } catch (error) {
      problems.push(warning({ object: cluster }, `is ignored: ${messageOf(error)}.`, path));
      return undefined;
    }
  };
  const { status, metadata } = cluster;
  const isDeclared = hasDeclaredCapacity(cluster);
  const totals = read(status?.resourceSummary, capacityOf, ['status', 'resourceSummary']);
  const nodes = read(totals && !isDeclared ? status?.nodeShapes : undefined, nodeSetOf, ['status', 'nodeShapes']);
  const now = totals && nodes ? withNodes(totals, nodes) : totals;
  const path = ['metadata', 'annotations', CEILING_ANNOTATION];
  const ceiling = read(metadata.annotations?.[CEILING_ANNOTATION], parseCeiling, path);
  if (!ceiling) return { capacity: now, declaredCapacity: isDeclared };
  // With nothing measured, the ceiling is all that is known, and it leaves out what Berth has placed.
  return { capacity: upToCeiling(now, ceiling), declaredCapacity: isDeclared || !now };
}
