import { shareText } from '../../api/divided.ts';
import { groupBy } from '../../lib/collections.ts';
import type { ExplainedCluster, ExplainedOverride, ExplainedPolicy, Explanation } from '../../plan/explain.ts';
import { SOURCE_KIND } from '../../plan/rules.ts';
import { someOf } from '../../plan/words.ts';
import { type Block, type Columns, code, list, paragraph, section, state, type Text, table } from '../document.ts';
import { quotasSection } from '../quotas.ts';
import { counted, namesText, number, objectText, placeText, some } from '../words.ts';

export const figure = (value: number | undefined) => (value === undefined ? '' : number(value));

export const replicasText = ({ replicas, share, divided }: ExplainedCluster) =>
  divided
    ? shareText(divided)
    : share === undefined
      ? figure(replicas)
      : `${figure(replicas)}, overriding ${number(share)}`;

/** For a cluster that passed every filter. */
function whyNoShare({ room }: ExplainedCluster, { replicas, scheduled, strategy }: Explanation): string {
  if (!replicas || room === undefined || room >= replicas) return 'qualifies, but gets no share';
  if (room === 0) return 'has no room for a replica';
  const share = `has room for only ${number(room)} of ${counted(replicas, 'replica')}`;
  return scheduled && strategy !== 'Duplicated' ? `${share}, and gets no share` : share;
}

/** A redacted explanation in short: the clusters that got nothing are grouped by their reason. */
export function whyBlocks(why: Explanation, most: number): Block[] {
  const placed = why.clusters.filter((cluster) => cluster.placed);
  const unplaced = why.clusters.filter((cluster) => !cluster.placed);
  const reasons = [...groupBy(unplaced, (cluster) => cluster.why ?? whyNoShare(cluster, why))];
  const losers = why.policies.filter(({ won }) => !won);
  const placedColumns: Columns<ExplainedCluster> = {
    Cluster: ({ name }) => code(name),
    Replicas: replicasText,
    Weight: ({ weight }) => figure(weight),
    Room: ({ room }) => figure(room),
    Score: ({ score }) => String(score ?? ''),
    Note: ({ why = '' }) => why,
  };
  const reasonColumns: Columns<(typeof reasons)[number]> = {
    Cluster: ([, group]) => namesText(group.map(({ name }) => name)),
    Why: ([reason]) => reason,
  };
  const loserColumns: Columns<ExplainedPolicy> = { Policy: objectText, File: placeText, Why: ({ why = '' }) => why };
  const overrideColumns: Columns<ExplainedOverride> = {
    Policy: ({ policy }) => code(policy.name),
    Changes: ({ path, value }) => [code(path), value === undefined ? '' : [' to ', code(value)]],
    On: ({ clusters }) => namesText(clusters),
  };
  return [
    ...(why.scheduled ? [] : [paragraph(state('bad', why.reason), ' ', why.message)]),
    ...list('fact', factsOf(why), (fact) => fact),
    ...section(why.scheduled ? 'Placed on' : 'Stays on', table('cluster', placed, placedColumns, most)),
    ...section('Not placed on', table('reason', reasons, reasonColumns, most)),
    ...quotasSection(why.quotas, most),
    ...section('Policies that lost', table('policy', losers, loserColumns, most)),
    ...section('Overrides', table('override', why.overrides, overrideColumns, most)),
    ...section('Warnings', list('warning', why.warnings, String, most)),
  ];
}

function factsOf(why: Explanation): Text[] {
  const { policy, replicas, strategy, follows, followsCount, spread, affinities } = why;
  const winner = why.policies.find(({ won }) => won);
  const moreLeaders = followsCount - follows.length;
  const facts: (Text | undefined | false)[] = [
    why.file && ['Declared in ', placeText(why)],
    why.source && ['From the source ', code(why.source)],
    why.encrypted && ['Has encrypted values from ', some(why.encrypted, code)],
    winner && ['Selected by ', objectText(winner), winner.file ? [' in ', placeText(winner)] : ''],
    policy?.kind === SOURCE_KIND
      ? "No policy selects it, so it goes to each of its source's clusters"
      : !winner && !follows.length && policy && ['Placed by ', objectText(policy)],
    follows.length > 0 && [
      'Goes along with ',
      some(follows, objectText),
      moreLeaders ? ` and ${number(moreLeaders)} more` : '',
    ],
    why.waitsFor && `A new version waits for ${someOf(why.waitsFor, 10)}`,
    replicas !== undefined && [counted(replicas, 'replica'), strategy ? [', by the strategy ', code(strategy)] : ''],
    ...(why.scaling ?? []),
    ...spread.map((constraint) => `Spread: ${constraint}`),
    ...affinities.map(({ name, failure }) => ['Affinity ', code(name), failure ? ` failed. ${failure}` : ' is in use']),
  ];
  return facts.filter((fact): fact is Text => !!fact);
}
