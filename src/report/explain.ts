import type { ExplainedCluster, Explanation } from '../plan/explain.ts';
import { type Block, type Columns, code, section, state, type Text, table, title } from './document.ts';
import { figure, replicasText, whyBlocks } from './page/why.ts';
import { objectText } from './words.ts';

/** Only the texts that may quote a manifest or a plugin are filtered, so names stay whole. */
export function redactedExplanation(why: Explanation, redact: (text: string) => string): Explanation {
  const clean = (text: string | undefined) => text && redact(text);
  return {
    ...why,
    message: redact(why.message),
    affinities: why.affinities.map((affinity) => ({ ...affinity, failure: clean(affinity.failure) })),
    clusters: why.clusters.map((cluster) => ({ ...cluster, why: clean(cluster.why) })),
    overrides: why.overrides.map((override) => ({ ...override, value: clean(override.value) })),
    warnings: why.warnings.map(redact),
  };
}

/** What the fleet page says of an object, with a row for each cluster where the page groups them. */
export function explainDocument(why: Explanation): Block[] {
  const blocks = whyBlocks({ ...why, clusters: [] }, Infinity);
  const firstSection = blocks.findIndex(({ type }) => type === 'heading');
  const at = firstSection < 0 ? blocks.length : firstSection;
  return [title(objectText(why.resource)), ...blocks.toSpliced(at, 0, ...clustersSection(why))];
}

function clustersSection({ clusters, scheduled, requests = {} }: Explanation): Block[] {
  const resultText = ({ placed, rejectedBy }: ExplainedCluster): Text => {
    if (placed) return scheduled ? state('good', 'placed') : state('warn', 'stays');
    return state('quiet', rejectedBy ? 'rejected' : 'no share');
  };
  const columns: Columns<ExplainedCluster> = {
    Cluster: ({ name }) => code(name),
    Result: resultText,
    Room: ({ room }) => figure(room),
    Weight: ({ weight }) => figure(weight),
    Score: ({ score }) => String(score ?? ''),
    Had: ({ current }) => figure(current),
    Replicas: replicasText,
    Filter: ({ rejectedBy, limitedBy = '' }) => rejectedBy ?? limitedBy,
    Why: ({ why = '' }) => why,
  };
  const asked = Object.entries(requests).map(([resource, amount]) => `${resource} ${amount}`);
  const heading = asked.length ? `Clusters (a replica requests ${asked.join(', ')})` : 'Clusters';
  return section(heading, table('cluster', clusters, columns));
}
