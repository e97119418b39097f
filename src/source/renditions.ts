import { isDeepStrictEqual } from 'node:util';
import type { Capabilities } from '../api/capabilities.ts';
import { type KubeObject, keyOf, refOf } from '../api/object.ts';
import { hasErrors, type Problem } from '../api/problem.ts';
import type { Repository, Sourced } from '../api/repository.ts';
import { append, NONE } from '../lib/collections.ts';
import { keyOfSourced, sourceBefore } from './change/change.ts';
import type { Collected, Reading } from './collect.ts';
import { ParsedContents, type ParsedObject } from './manifest.ts';

interface ChartRender {
  readonly set: Capabilities;
  readonly loaded: ParsedContents;
}

/**
 * One build's renders as one result. A set that fails is left out, so its clusters keep what they have: the chart
 * may not even be meant for them. It is an error when all fail. `first` is the render with Helm's defaults.
 */
export function merged(first: ParsedContents, renders: readonly ChartRender[]): ParsedContents {
  const good = renders.filter(({ loaded }) => !hasErrors(loaded.lastingProblems));
  const failed = renders.filter((render) => !good.includes(render));
  const distinct = [...new Set(good.map(({ loaded }) => loaded))];
  const result = new ParsedContents();
  result.failedFor = failed.map(({ set }) => set.id);
  result.encrypted = [...new Set([first, ...distinct].flatMap(({ encrypted }) => encrypted))];
  result.isIncomplete = distinct.some(({ isIncomplete }) => isIncomplete);
  result.skipped.push(...distinct.flatMap(({ skipped }) => skipped));
  result.problems.push(...failures(failed, good.length > 0));
  // Only the first was run twice, to see whether it is stable.
  for (const { problems } of first.isIncomplete ? distinct : new Set([first, ...distinct])) {
    result.problems.push(...problems.filter(({ severity }) => severity === 'warning'));
  }
  for (const { value, origin, defaultNamespace } of distinct[0]?.rejected ?? NONE) {
    result.add(value, origin, defaultNamespace);
  }
  for (const forms of pairUp(distinct)) {
    const [candidate, ...others] = [...forms.values()] as [ParsedObject, ...ParsedObject[]];
    const renditions = good.map(({ set, loaded }) => [set.id, forms.get(loaded)?.sourced.object ?? null]);
    const encrypted = [...new Set([candidate, ...others].flatMap(({ sourced }) => sourced.encrypted ?? NONE))];
    const added = { renditions: Object.fromEntries(renditions), ...(encrypted.length > 0 && { encrypted }) };
    result.candidates.push({ ...candidate, sourced: { ...candidate.sourced, ...added } });
  }
  return result;
}

/** A chart may refuse a cluster that lacks what the same commit brings, or one that has yet to be probed. */
function withAdvice(problem: Problem): Problem {
  if (!/kubeVersion|\bCRDs?\b|\w\.\w+\/v\d/.test(problem.message)) return problem;
  const advice = 'If no cluster is known to have that yet, give the chart kubeVersion or apiVersions.';
  return { ...problem, message: `${problem.message.replace(/\.?$/, '.')} ${advice}` };
}

function failures(failed: readonly ChartRender[], othersWork: boolean): Problem[] {
  const errorsOf = ({ loaded }: ChartRender) => loaded.lastingProblems.filter(({ severity }) => severity === 'error');
  const [one] = failed;
  // A fault that is the same everywhere has nothing to do with the clusters.
  if (one && !othersWork && failed.every((other) => isDeepStrictEqual(errorsOf(other), errorsOf(one)))) {
    return errorsOf(one).map(withAdvice);
  }
  return failed.flatMap((render) => {
    const { kubeVersion } = render.set;
    const clusters = kubeVersion ? `clusters at ${kubeVersion}` : 'clusters of unknown version';
    const note = ` (For ${clusters}${othersWork ? ', which keep what they have' : ''}.)`;
    const severity = othersWork ? 'warning' : 'error';
    return errorsOf(render).map((problem): Problem => ({ ...problem, severity, message: problem.message + note }));
  });
}

/** For each object, its form in each render that has it. Equal forms become one value. */
function pairUp(renders: readonly ParsedContents[]): Map<ParsedContents, ParsedObject>[] {
  const pairs = new Map<string, Map<ParsedContents, ParsedObject>[]>();
  for (const loaded of renders) {
    for (const candidate of loaded.candidates) {
      const { object } = candidate.sourced;
      const key = keyOf({ ...refOf(object), namespace: object.metadata.namespace ?? candidate.defaultNamespace });
      const isSame = ({ sourced }: ParsedObject) => isDeepStrictEqual(sourced.object, object);
      // What one render has twice stays two objects, which is an error later on.
      const forms = pairs.get(key)?.find((earlier) => !earlier.has(loaded));
      if (forms) forms.set(loaded, [...forms.values()].find(isSame) ?? candidate);
      else append(pairs, key, new Map([[loaded, candidate]]));
    }
  }
  return [...pairs.values()].flat();
}

/**
 * The objects in force that only a render which now fails could tell of. Each stays where it is: it has no rendition
 * for the sets that failed, and is left out of the others.
 */
export function leftUntold(
  readings: readonly Reading[],
  collected: readonly Collected[],
  capabilities: readonly string[],
  inForce: Repository,
): Sourced[] {
  return readings.flatMap((built, index) => untoldIn(built, collected[index] as Collected, capabilities, inForce));
}

function untoldIn(built: Reading, { has }: Collected, capabilities: readonly string[], inForce: Repository): Sourced[] {
  const failed = new Set(built.results.flatMap(({ loaded }) => loaded.failedFor));
  if (failed.size === 0) return [];
  const { source } = built.layout;
  const earlier = sourceBefore(inForce.config, source);
  const told = capabilities.filter((id) => !failed.has(id));
  const renditions = Object.fromEntries(told.map((id): [string, KubeObject | null] => [id, null]));
  return inForce.objects.flatMap((sourced) => {
    if (!sourced.renditions || sourced.sourceName !== (earlier ?? source)?.name || has(keyOfSourced(sourced)))
      return [];
    const givenTo = Object.keys(sourced.renditions).filter((id) => sourced.renditions?.[id]);
    const isKnownGone = givenTo.length > 0 && givenTo.every((id) => told.includes(id));
    return isKnownGone ? [] : { ...sourced, renditions, ...(source && { sourceName: source.name }) };
  });
}
