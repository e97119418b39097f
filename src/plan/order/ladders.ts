import type { Config } from '../../api/config.ts';
import { compareText } from '../../api/object.ts';
import {
  ARGO_HOOK,
  ARGO_PHASES,
  ARGO_WAVE,
  followsWaves,
  HELM_WEIGHT,
  hasOrderMarks,
  helmHooksOf,
  listedIn,
  numberIn,
  runsToCompletion,
} from '../../api/ordering.ts';
import type { Sourced } from '../../api/repository.ts';
import { isCrd, isNamespace } from '../../api/roles.ts';
import { groupBy, NONE } from '../../lib/collections.ts';
import { sourcesOf } from '../sources/bounds.ts';
import type { Orderable, Prerequisite } from './types.ts';

type Rank = readonly [phase: number, step: number, name: string];

interface Rung {
  readonly rank: Rank;
  readonly label: string;
}

const byRank = (a: Rank, b: Rank) => a[0] - b[0] || a[1] - b[1] || compareText(a[2], b[2]);

function argoRung({ object }: Sourced): Rung {
  const hooks = listedIn(object, ARGO_HOOK);
  const phase = ARGO_PHASES.find((one) => hooks.includes(one)) ?? 'Sync';
  const wave = numberIn(object, ARGO_WAVE) ?? 0;
  return { rank: [ARGO_PHASES.indexOf(phase), wave, ''], label: `${phase === 'Sync' ? '' : `${phase} `}wave ${wave}` };
}

/** Helm installs CRDs first, and runs hooks one at a time: by weight, then kind, then name. */
function helmRung(sourced: Sourced, config: Config): Rung {
  const { object, release } = sourced;
  const hooks = helmHooksOf(sourced, config);
  if (hooks.length === 0) {
    const isEarly = isCrd(object) || isNamespace(object);
    return { rank: [isEarly ? 0 : 2, 0, ''], label: `the release ${release}` };
  }
  const isBefore = hooks.some((hook) => hook.startsWith('pre-'));
  const weight = numberIn(object, HELM_WEIGHT) ?? 0;
  const name = runsToCompletion(object) ? `${object.kind === 'Pod' ? 0 : 1} ${object.metadata.name}` : '';
  return {
    rank: [isBefore ? 1 : 3, weight, name],
    label: `a ${isBefore ? 'pre' : 'post'} hook of the release ${release}`,
  };
}

/** Each object waits for every lower rung. */
function* climb(
  objects: readonly Orderable[],
  rungOf: (sourced: Sourced) => Rung,
): Generator<[Orderable, Prerequisite]> {
  const ranked = objects.map((one) => ({ one, ...rungOf(one.source) }));
  const rungs = [...groupBy(ranked, ({ rank }) => rank.join()).values()].sort(([a], [b]) => byRank(a.rank, b.rank));
  let below: Prerequisite | undefined;
  for (const rung of rungs) {
    const members = rung.map(({ one }) => one);
    if (below) for (const member of members) yield [member, below];
    below = { label: rung[0].label, members, after: below ? [below] : NONE, isArgos: true };
  }
}

/** What Argo CD's waves and hooks, and Helm's hooks, have each object wait for. */
export function* ladderNeeds(objects: readonly Orderable[], config: Config): Generator<[Orderable, Prerequisite]> {
  const isHelms = ({ source }: Orderable) => helmHooksOf(source, config).length > 0;
  for (const own of groupBy(objects, ({ source }) => sourcesOf(source).join()).values()) {
    if (!own.some(({ source }) => hasOrderMarks(source))) continue;
    if (followsWaves(own[0].source, config))
      yield* climb(
        own.filter((one) => !isHelms(one)),
        argoRung,
      );
    for (const release of groupBy(own, ({ source }) => source.release).values()) {
      if (release.some(isHelms)) yield* climb(release, (sourced) => helmRung(sourced, config));
    }
  }
}

/** What `dependsOn` between sources has each object wait for. */
export function* sourceNeeds(
  objects: readonly Orderable[],
  { sources = [] }: Config,
): Generator<[Orderable, Prerequisite]> {
  if (!sources.some(({ dependsOn }) => dependsOn?.length)) return;
  const wholes = new Map(
    sources.map(({ name, wait }) => {
      const whole = {
        label: `the source ${name}`,
        members: [] as Orderable[],
        after: [] as Prerequisite[],
        appliedSuffices: wait === false,
      };
      return [name, whole];
    }),
  );
  for (const one of objects) for (const name of sourcesOf(one.source)) wholes.get(name)?.members.push(one);
  for (const { name, dependsOn = [] } of sources)
    wholes.get(name)?.after.push(...dependsOn.flatMap((other) => wholes.get(other) ?? []));
  for (const one of objects) {
    // Under Karmada one template may stand for a source and for one that it depends on.
    const lists = sourcesOf(one.source).map((name) => wholes.get(name)?.after ?? []);
    for (const whole of lists[0] ?? NONE) if (lists.every((list) => list.includes(whole))) yield [one, whole];
  }
}
