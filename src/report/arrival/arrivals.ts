import { bindingsByKey } from '../../api/binding.ts';
import { keyOf } from '../../api/object.ts';
import { rolloutName } from '../../api/rollout-record.ts';
import { defined, NONE } from '../../lib/collections.ts';
import { rolloutNamesOf } from '../staged.ts';
import type { Report } from '../types.ts';
import { demandsOf, sharesOfChange } from './demands.ts';
import { type Arrivals, type ArrivingObject, type ObjectVersion, partId, type Track } from './format.ts';
import { directShortfalls, karmadaShortfalls, lagOf, rolloutShortfalls } from './lag.ts';
import { tracksOf } from './tracks.ts';

export interface NextArrivals extends Arrivals {
  /** When time alone may let something arrive. */
  readonly wakeAt?: number;
}

/**
 * Notes which commits touch each object, and keeps it listed until it has been seen healthy as they left it. What
 * goes wrong after that is no commit's doing. It yields after each object.
 */
export function* nextArrivals(before: Arrivals | undefined, report: Report): Generator<void, NextArrivals> {
  const { sightings, repository, state, refused } = report;
  const { tracks: known = NONE, objects: listed = NONE, versions: seen = new Map() } = before ?? {};
  if (!sightings || !repository) {
    // Nothing has been decided, so all that is new is a refusal.
    const [root = { branch: state.follows?.branch, revisions: [] }, ...others] = known;
    return { tracks: [defined({ ...root, refused }), ...others], objects: [...listed], versions: seen };
  }
  const { templates, bindings, settleMs = 0, now } = sightings;
  const demands = demandsOf(repository.objects);
  const tracks = tracksOf(known, report);
  const bySource = new Map(tracks.map((track) => [track.source, track]));
  const lastKnown = new Map(known.map(({ source, revisions }) => [source, revisions.at(-1)]));
  const since = new Map<string | undefined, number>(state.sources?.map(({ name, since }) => [name, since]));
  since.set(undefined, state.since ?? 0);
  const earlier = new Map(listed.map((one) => [partId(keyOf(one.resource), one.source), one]));
  const records = new Map(state.rollouts?.map((record) => [rolloutName(record), record]));
  const rollouts = new Map(report.rollouts?.map((rollout) => [rolloutName(rollout), rollout]));
  const bound = bindingsByKey(templates ? report.live.bindings : NONE);
  const placements = new Map((templates ? bindings : NONE).map((change) => [change.key, change]));

  const versions = new Map<string, ObjectVersion>();
  const objects: ArrivingObject[] = [];
  let wakeAt = Infinity;
  for (const change of templates ?? bindings) {
    const { key, record, frozen } = change;
    const shares = templates ? demands.sharesOfTemplate(change) : sharesOfChange(change);
    for (const share of shares) {
      const { source, planned } = share;
      const id = partId(key, source);
      const [was, entry] = [seen.get(id), earlier.get(id)];
      if (frozen && !planned) {
        // Its source is unread, so nothing is known of what is asked.
        if (was) versions.set(id, was);
        if (entry) objects.push(entry);
        continue;
      }
      const names = rolloutNamesOf(record ?? change.earlier).filter(
        (name) => templates || shares.length === 1 || records.get(name)?.source === source,
      );
      const placement = placements.get(key);
      const is = demands.of(
        share,
        names.flatMap((name) => records.get(name) ?? []),
        placement,
      );
      versions.set(id, is);
      if (!entry && was?.demand === is.demand) continue;

      const own = [...new Set([undefined, source])].flatMap((name) => bySource.get(name) ?? []);
      const isFresh = ({ source: name, revisions }: Track) =>
        revisions.at(-1) !== lastKnown.get(name) || now < (since.get(name) ?? 0) + settleMs;
      const touching = (was?.demand === is.demand ? NONE : own.filter(isFresh)).flatMap(({ revisions }) =>
        revisions.slice(-1),
      );
      // One that is no longer listed is taken for the oldest that is.
      const kept = (entry?.commits ?? NONE).flatMap((commit) =>
        own.some(({ revisions }) => revisions.includes(commit)) ? commit : (own.at(-1)?.revisions[0] ?? []),
      );
      const commits = [...new Set([...kept, ...touching])];
      if (commits.length === 0) continue;

      const hasWaited = (ms: number) => {
        const end = Math.max(...own.map((track) => since.get(track.source) ?? 0)) + ms;
        if (now < end && ms > 0) wakeAt = Math.min(wakeAt, end);
        return now >= end || ms === 0;
      };
      const staged = rolloutShortfalls(names.flatMap((name) => rollouts.get(name) ?? []));
      const propagation = templates && { isExpected: demands.isPropagated(share), binding: bound.get(key), placement };
      // Until every cluster has been given the version, its copies may be of an older one.
      const ofCopies = staged.some(({ isApplied }) => !isApplied)
        ? NONE
        : propagation
          ? karmadaShortfalls(share, propagation, sightings, hasWaited)
          : directShortfalls(share, sightings, hasWaited);
      const lag = lagOf([...staged, ...ofCopies], sightings);
      const { apiVersion, kind, namespace, name } = change.resource;
      if (lag)
        objects.push(defined({ resource: defined({ apiVersion, kind, namespace, name }), source, commits, ...lag }));
    }
    yield;
  }
  return { tracks, objects, versions, wakeAt: wakeAt === Infinity ? undefined : wakeAt };
}
