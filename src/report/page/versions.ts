import type { Binding } from '../../api/binding.ts';
import { isRecord, type KubeObject, valueAt } from '../../api/object.ts';
import { type RolloutRecord, rolloutName } from '../../api/rollout-record.ts';
import { typeOf, WORKLOAD_PATHS } from '../../api/workloads.ts';
import type { Work } from '../../decide/types.ts';
import { groupBy, sortedSet } from '../../lib/collections.ts';
import { namesOf } from '../../plan/targets.ts';
import { type Block, code, joined, section, type Text, table } from '../document.ts';
import { rolloutNamesOf, versionOn } from '../staged.ts';
import { namesText, shortRevision } from '../words.ts';

function imagesOf(manifest: KubeObject | undefined): string[] {
  const path = manifest && WORKLOAD_PATHS.get(typeOf(manifest))?.podTemplate;
  const containers = path && valueAt(manifest, [...path, 'spec', 'containers']);
  if (!Array.isArray(containers)) return [];
  return sortedSet(containers.flatMap((one) => (isRecord(one) && typeof one.image === 'string' ? one.image : [])));
}

function versionText(record: RolloutRecord, cluster: string): string {
  const version = versionOn(record, cluster);
  if (version === undefined) return 'None yet';
  if (version === record.target) return record.revision ? `Commit ${shortRevision(record.revision)}` : "Git's";
  return version === record.stable ? 'The last complete one' : 'An earlier one';
}

/** What each cluster is given, and what keeps it from getting more. Clusters that stand alike share a row. */
export function versionsSection(
  binding: Binding | undefined,
  works: readonly Work[],
  records: readonly RolloutRecord[],
  clean: (text: string) => string,
  most: number,
): Block[] {
  const own = records.filter((record) => rolloutNamesOf(binding).includes(rolloutName(record)));
  const byCluster = new Map(works.map((work) => [work.cluster, work]));
  const leaving = binding?.spec.gracefulEvictionTasks?.map(({ fromCluster }) => fromCluster) ?? [];
  const copies = sortedSet([...namesOf(binding?.spec.clusters ?? []), ...leaving]).flatMap((cluster) => {
    const work = byCluster.get(cluster);
    const facts = {
      version: sortedSet(own.map((record) => versionText(record, cluster))).join(', '),
      // A copy that is kept has not been given its Work's manifest.
      images: work?.verb === 'apply' ? imagesOf(work.manifest).map(clean) : [],
      wait: work?.waits?.[0] ? `Left as it is, because ${clean(work.waits[0].because)}` : '',
    };
    return facts.version || facts.images.length > 0 || facts.wait ? { cluster, facts } : [];
  });
  const groups = [...groupBy(copies, ({ facts }) => JSON.stringify(facts)).values()];
  const columns: Record<string, (group: (typeof groups)[number]) => Text> = {
    On: (group) => namesText(group.map(({ cluster }) => cluster)),
    Version: ([{ facts }]) => facts.version,
    Images: ([{ facts }]) => joined(facts.images.map(code)),
    Waiting: ([{ facts }]) => facts.wait,
  };
  return section('Versions', table('version', groups, columns, most));
}
