import { canonicalJson, describe, keyOf, refOf } from '../api/object.ts';
import type { Source } from '../api/source.ts';
import { withValue } from '../api/values.ts';
import { defined, groupBy, sortedSet } from '../lib/collections.ts';
import { MAX_SOURCES } from '../source/limits.ts';
import { withSoundDependencies } from './dependencies.ts';
import { isSet } from './fields.ts';
import type { Inventory } from './inventory.ts';
import { omitting, patternOf } from './omit.ts';
import { nameFrom, type ProposedSource, type SourceSettings } from './proposal.ts';

export interface SettledSource {
  readonly source: Source;
  readonly proposed: ProposedSource;
  /** Why it is written as a comment. */
  readonly refusal?: string;
}

const giversOf = ({ postBuild }: SourceSettings) =>
  postBuild?.substituteFrom?.flatMap(({ source }) => source ?? []) ?? [];

/** The settings, with other names for the sources that they refer to. */
function renaming(own: SourceSettings, rename: (id: string) => string | undefined): SourceSettings {
  const dependsOn = own.dependsOn && sortedSet(own.dependsOn.flatMap((id) => rename(id) ?? []));
  const settings = dependsOn ? { ...own, dependsOn } : own;
  const references = settings.postBuild?.substituteFrom?.map((one) => ({ ...one, source: rename(one.source ?? '') }));
  return references ? withValue(settings, ['postBuild', 'substituteFrom'], references) : settings;
}

/** Makes of the proposals a list that plans: nothing broken, no two versions on a cluster, and nothing said twice. */
export function settle(inventory: Inventory, proposals: readonly ProposedSource[]): SettledSource[] {
  const standing = withoutClashes(inventory, withRefusals(proposals));
  const sources = merged(withSoundDependencies(inventory, standing, proposals));
  if (sources.length > MAX_SOURCES) throw new Error(`This would take more than the limit of ${MAX_SOURCES} sources.`);
  const names = namesFor(sources);
  return sources.map((proposed) => {
    const {
      id,
      subject,
      clusters,
      affinity = inventory.clusters.affinityFor(clusters),
      settings,
      trial,
      refusal,
    } = proposed;
    const name = names.get(id) ?? id;
    if (refusal) inventory.notCarried.add(`${refusal} Its source is written as a comment.`, subject);
    else if (trial.isRemote) inventory.toCheck.add(REMOTE, name);
    const { path, ...rest } = renaming(settings, (other) => names.get(other));
    return {
      source: defined({ name, path, clusters: isSet(affinity) ? affinity : undefined, ...rest }),
      proposed,
      refusal,
    };
  });
}

const REMOTE =
  'These sources were not tried, since they need a download. Run berth lock for charts, and pass ' +
  '--allow-remote-bases for bases. Kustomizations and Applications in them were not followed.';

function withRefusals(proposals: readonly ProposedSource[]): ProposedSource[] {
  const refusals = new Map<string, string>();
  for (const { id, refusal, trial } of proposals) {
    const why = refusal ?? (trial.errors[0] && `It does not build: ${trial.errors[0].replace(/(?<!\.\)?)$/, '.')}`);
    if (why) refusals.set(id, why);
  }
  // This loop meets what it adds, so it follows a chain to its end.
  for (const refused of refusals.keys()) {
    for (const { id, settings } of proposals) {
      if (refusals.has(id) || !giversOf(settings).includes(refused)) continue;
      refusals.set(id, 'It takes variables from a source that is not carried over.');
    }
  }
  return proposals.map((proposal) => ({ ...proposal, refusal: refusals.get(proposal.id) }));
}

/** Flux and Argo CD let two owners fight over an object. Here the first keeps it. */
function withoutClashes({ clusters, notCarried }: Inventory, proposals: readonly ProposedSource[]): ProposedSource[] {
  const owners = new Map<string, { subject: string; text: string }>();
  const givers = new Set(proposals.flatMap(({ settings }) => giversOf(settings)));
  return proposals.flatMap((proposal) => {
    if (proposal.refusal) return proposal;
    const names = proposal.affinity ? clusters.matching(proposal.affinity).map(({ name }) => name) : proposal.clusters;
    return omitting(
      proposal,
      ({ object }) => {
        const [places, text] = [names.map((name) => `${name} ${keyOf(refOf(object))}`), canonicalJson(object)];
        const owner = places.map((place) => owners.get(place)).find((one) => one && one.text !== text);
        if (!owner) for (const place of places) owners.set(place, { subject: proposal.subject, text });
        else {
          const sentence = 'Two sources give a cluster different versions of these objects, and the second omits them.';
          notCarried.add(sentence, `${describe(refOf(object))} (${owner.subject}, then ${proposal.subject})`);
        }
        return owner && patternOf(object);
      },
      givers.has(proposal.id),
    );
  });
}

/** Sources that differ only in their clusters become one. Those that refer to them may then be alike too. */
function merged(sources: readonly ProposedSource[]): ProposedSource[] {
  const likeness = ({ id, settings, affinity, refusal }: ProposedSource) =>
    canonicalJson([renaming(settings, (other) => (other === id ? '' : other)), affinity, refusal]);
  const groups = [...groupBy(sources, likeness).values()];
  if (groups.length === sources.length) return [...sources];
  const heads = new Map(groups.flatMap((group) => group.map(({ id }) => [id, group[0].id])));
  return merged(
    groups.map((group) => ({
      ...group[0],
      clusters: sortedSet(group.flatMap(({ clusters }) => clusters)),
      settings: renaming(group[0].settings, (other) => heads.get(other)),
    })),
  );
}

/** Each gets the plainest name that no other could claim as well. */
function namesFor(sources: readonly ProposedSource[]): Map<string, string> {
  const wishesOf = ({ names, clusters }: ProposedSource) =>
    names.flatMap((name) => [name, [name, ...clusters.slice(0, 2)].join('-')]).map((name) => nameFrom(name, 100));
  const claims = groupBy(
    sources.flatMap((source) => sortedSet(wishesOf(source))),
    (name) => name,
  );
  const taken = new Set<string>();
  return new Map(
    sources.map((source) => {
      const wishes = wishesOf(source);
      let name = wishes.find((wish) => claims.get(wish)?.length === 1 && !taken.has(wish)) ?? wishes[0] ?? source.id;
      for (let number = 2; taken.has(name); number++) name = `${wishes[0]}-${number}`;
      taken.add(name);
      return [source.id, name];
    }),
  );
}
