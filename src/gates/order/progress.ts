import { canonicalJson, describe, type KubeObject } from '../../api/object.ts';
import { runsToCompletion } from '../../api/ordering.ts';
import { ORDER_ANNOTATION, outcomeOf, RUNNING_ANNOTATION, RUNS_ANNOTATION, type Run } from '../../api/progress.ts';
import type { Sourced } from '../../api/repository.ts';
import { isSecret } from '../../api/roles.ts';
import { stamp } from '../../api/stamp.ts';
import { isRebuilt, releasedOn, runningOf } from '../../api/stored.ts';
import { append, defined, findNamed, NONE, remembered } from '../../lib/collections.ts';
import type { Ordered } from '../../plan/order/types.ts';
import { idOfPart, partOn, partsOf } from '../../plan/sources/parts.ts';
import type { PlannedBinding } from '../../plan/types.ts';
import { type Draft, type GateContext, type Shape, type Step, type Wait, waitFor } from '../types.ts';
import { type Blocker, Readiness } from './readiness.ts';
import { begun, isRunOnce, NEXT_VERSION, runStateOf, ttlOf, withoutTtl } from './runs.ts';

/** A binding's annotations may take 256 KiB in all. */
const MOST_RUNNING_BYTES = 100_000;

/** How far one object may go now, and what to note of that on its binding. */
export interface OrderProgress extends Shape {
  readonly waits: ReadonlyMap<Step, Wait>;
}

/** What runs on a cluster while a new version waits. */
interface RunningVersion {
  readonly hash?: string;
  readonly manifest?: KubeObject;
  readonly isSecret?: boolean;
}

/** Undefined for an object that waits for nothing, that nothing waits for, and that does not run once. */
export const progressIn = remembered((context: GateContext) => {
  let readiness: Readiness | undefined;
  return remembered((draft: Draft): OrderProgress | false => {
    const ordered = draft.planned && partsOf(draft.planned).flatMap((part) => context.order?.get(idOfPart(part)) ?? []);
    const runsOnce = (step: Step) => step.verb === 'apply' && isRunOnce(draft, step.cluster, context);
    if (!ordered || (ordered.length === 0 && !(runsToCompletion(draft.resource) && draft.steps.some(runsOnce))))
      return false;
    readiness ??= new Readiness(context);
    return new ProgressOfOne(draft, context, readiness).judge(ordered);
  });
});

class ProgressOfOne {
  readonly #waits = new Map<Step, Wait>();
  readonly #steps = new Map<Step, Partial<Step>>();
  readonly #released = new Map<string, string[]>();
  readonly #running = new Map<string, KubeObject>();
  readonly #runs = new Map<string, Run>();
  readonly #before: ReadonlyMap<string, string> | undefined;

  constructor(
    private readonly draft: Draft,
    private readonly context: GateContext,
    private readonly readiness: Readiness,
  ) {
    this.#before = releasedOn(draft.earlier);
  }

  judge(ordered: readonly Ordered[]): OrderProgress {
    for (const step of this.draft.steps.filter(({ verb }) => verb === 'apply')) {
      if (isRunOnce(this.draft, step.cluster, this.context)) this.#judgeRun(step);
      else this.#judgeVersion(step);
    }
    const [deepest] = ordered.toSorted((a, b) => b.depth - a.depth);
    const released = ordered.some(({ needs }) => needs.length > 0) ? Object.fromEntries(this.#released) : undefined;
    const running = this.#running.size > 0 ? canonicalJson(Object.fromEntries(this.#running)) : '';
    const annotations = defined({
      [ORDER_ANNOTATION]: deepest && canonicalJson({ group: deepest.group, depth: deepest.depth, released }),
      [RUNNING_ANNOTATION]: running && Buffer.byteLength(running) <= MOST_RUNNING_BYTES ? running : undefined,
      [RUNS_ANNOTATION]: this.#runs.size > 0 ? canonicalJson(Object.fromEntries(this.#runs)) : undefined,
    });
    const awaits = [...this.#runs.values()].some((run) => !outcomeOf(run)) ? [this.draft.key] : undefined;
    return { waits: this.#waits, steps: this.#steps, annotations, awaits };
  }

  #judgeRun(step: Step): void {
    const { draft, context } = this;
    let state = runStateOf(step, draft, context);
    if (!state.isCurrent && !state.wait && step.manifest) {
      const wait = this.#dependencyWait(step);
      state = wait ? { ...state, wait } : begun(step, draft, context, state.run);
    }
    const { run, isCurrent, wait } = state;
    if (run) this.#runs.set(step.cluster, run);
    if (wait) this.#waits.set(step, { ...wait, isUpdate: true });
    if (!isCurrent || !step.manifest) return;
    this.#steps.set(step, { run, manifest: withoutTtl(step.manifest), ttlSeconds: ttlOf(step.manifest) });
  }

  /** A version that has been let through stays so, and is scaled and repaired whatever becomes of its dependencies. */
  #judgeVersion(step: Step): void {
    const { cluster, hash } = step;
    const isReleased = hash !== undefined && [this.#before?.get(cluster), this.#liveHash(cluster)].includes(hash);
    const wait = isReleased || !hash ? undefined : this.#dependencyWait(step);
    const running = wait || !hash ? this.#runningOn(cluster) : undefined;
    const current = running && running.hash !== hash ? running : { hash };
    // A hash of a Secret could be guessed at, so for those only the cluster says what runs.
    const isSecret =
      current.isSecret || this.#holdsSecrets(step.staging?.source ?? partOn(this.draft.planned, cluster)?.source);
    if (current.hash && !isSecret) append(this.#released, current.hash, cluster);
    if (current.hash && current.manifest && !isSecret) this.#running.set(current.hash, current.manifest);
    if (wait && current === running) this.#waits.set(step, { ...wait, isUpdate: true, meanwhile: current.manifest });
  }

  /** Overrides may give each cluster's copy of the same version another hash. */
  #isReleasedElsewhere({ staging }: Step): boolean {
    const hashes = this.draft.steps
      .filter((other) => other.staging?.isSuperseded && other.staging.source === staging?.source)
      .map((other) => other.hash);
    return [...(this.#before?.values() ?? NONE)].some((released) => hashes.includes(released));
  }

  #liveHash(cluster: string): string | undefined {
    return this.context.copies?.get(cluster)?.get(this.draft.key)?.hash;
  }

  /** On the deploy branch, a Secret is there for all who can read the record. */
  #holdsSecrets(source: Sourced | undefined): boolean {
    return !this.context.isPulled && (isSecret(this.draft.resource) || source?.encrypted !== undefined);
  }

  #runningOn(cluster: string): RunningVersion {
    const { key, earlier, planned } = this.draft;
    const known = this.#before?.get(cluster) ?? this.#liveHash(cluster);
    const stored = known && runningOf(earlier)[known];
    if (stored) return { hash: known, manifest: stored };
    // Until now it waited for nothing, so it has what the last commit gave it. A rebuilt binding cannot tell.
    const wasFree =
      !this.#before && earlier && !isRebuilt(earlier) && earlier.spec.clusters?.some(({ name }) => name === cluster);
    const hashOf = ({ manifest }: { manifest: KubeObject }) => stamp(manifest, planned?.replicasPath).hash;
    const previous = (known || wasFree ? [this.context.stable, this.context.previous] : NONE)
      .map((copyOf) => copyOf?.(key, cluster))
      .find((copy) => copy && (!known || hashOf(copy) === known));
    if (!previous) return { hash: known };
    const hash = hashOf(previous);
    // An encrypted file goes to the deploy branch as it came, and so can only stay there.
    const manifest = this.context.isPulled && previous.source.encrypted ? undefined : previous.manifest;
    return {
      hash,
      manifest: isSecret(this.draft.resource) && this.context.isPulled ? undefined : manifest,
      isSecret: this.#holdsSecrets(previous.source),
    };
  }

  /** Where several sources want one copy, it goes as soon as any may have it. */
  #dependencyWait(step: Step): Wait | undefined {
    const { cluster, staging } = step;
    // What it waited for may have moved on to the later version, and can no longer vouch for this one.
    const isStranded = staging?.isSuperseded && !this.#isReleasedElsewhere(step);
    if (staging?.isReturn && !isStranded) return undefined;
    const parts = partsOf(this.draft.planned as PlannedBinding).filter(({ clusters }) => findNamed(clusters, cluster));
    const waits = parts.map((part) => {
      const { needs = NONE, fault } = this.context.order?.get(idOfPart(part)) ?? {};
      if (fault) return waitFor(fault);
      if (isStranded && needs.length > 0) return NEXT_VERSION;
      const blocker = this.readiness.blockerOf(needs, cluster, staging?.isBehind || staging?.isAtRest);
      return blocker && waitBehind(blocker, this.context);
    });
    return waits.every(Boolean) ? waits[0] : undefined;
  }
}

function waitBehind(
  { key, resource, cluster, label, reason, hasFailed, isStaged }: Blocker,
  { reach }: GateContext,
): Wait {
  const object = `${describe(resource)}${label ? ` of ${label}` : ''}`;
  // Karmada's control plane sums up all clusters.
  const where = reach ? '' : ` on ${cluster}`;
  const why = reason ? ` (${reason})` : '';
  if (!cluster) return waitFor(`${object}, which is on no cluster`);
  if (isStaged) return { ...waitFor(`the rollout of ${object} to reach ${cluster}`), isStaged };
  if (!hasFailed)
    return {
      ...waitFor(`${object} to ${runsToCompletion(resource) ? 'complete' : 'turn healthy'}${where}${why}`),
      awaits: key,
    };
  const problem = `${describe(resource)} has failed${where}${why}, so what depends on it is not updated. Mend it in Git.`;
  return { ...waitFor(`${object}, which has failed${where}${why}`), awaits: key, problem };
}
