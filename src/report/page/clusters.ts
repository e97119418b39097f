import { TRAFFIC_CONTROL } from '../../api/cluster.ts';
import { compareText } from '../../api/object.ts';
import { isPaused, type Pause } from '../../api/state.ts';
import { code, spansOf, state, type Text } from '../document.ts';
import { clusterState } from '../sections.ts';
import type { ClusterSummary } from '../status-format.ts';
import type { PageCluster, PageLabel } from './data.ts';

/** The states that a text names. */
export const labelsIn = (text: Text): PageLabel[] =>
  spansOf(text).flatMap((span) =>
    typeof span === 'object' && 'state' in span ? { label: span.state, tone: span.tone } : [],
  );

/** Anything amiss takes the place of the good news. */
export const withoutGoodNews = (usual: readonly PageLabel[], amiss: readonly PageLabel[]): PageLabel[] =>
  [...usual.filter(({ tone }) => tone !== 'good' || amiss.length === 0), ...amiss].sort(
    (a, b) => Number(b.tone === 'bad') - Number(a.tone === 'bad'),
  );

/** By provider and region. */
export function pageClusters(clusters: readonly ClusterSummary[], pauses: readonly Pause[]): PageCluster[] {
  const placeOf = ({ provider = '', region = '', name }: ClusterSummary) => `${provider}\n${region}\n${name}`;
  return clusters
    .toSorted((a, b) => compareText(placeOf(a), placeOf(b)))
    .map((cluster) => {
      const { name, provider, region, zones, load, notReadyReason, remedyActions, taints, scales } = cluster;
      const amiss = labelsIn([
        isPaused(pauses, name) ? state('warn', 'Paused') : '',
        remedyActions.includes(TRAFFIC_CONTROL) ? state('warn', 'Traffic blocked') : '',
      ]);
      const states = withoutGoodNews(labelsIn(clusterState(cluster)), amiss);
      const notes = [
        ...(notReadyReason ? [notReadyReason] : []),
        ...(scales ? ['Scales on demand'] : []),
        ...taints.map(code),
      ];
      return { name, provider, region, zones, states, notes, load };
    });
}
