import type { Config } from '../../api/config.ts';
import {
  ARGO_HOOK,
  ARGO_HOOK_DELETE,
  ARGO_PHASES,
  ARGO_WAVE,
  followsWaves,
  HELM_HOOK,
  HELM_HOOK_DELETE,
  HELM_WEIGHT,
  helmHooksOf,
  listedIn,
  numberIn,
  RERUN_ANNOTATION,
  RESTART_ANNOTATION,
  restartsOnChange,
  runsToCompletion,
} from '../../api/ordering.ts';
import type { Problem } from '../../api/problem.ts';
import { lineOfField, type Sourced } from '../../api/repository.ts';
import { obtain, remembered } from '../../lib/collections.ts';
import { templatePathOf } from '../render/restarts.ts';
import { warning } from '../words.ts';

/** Warns by name of each mark about order that has no effect. */
export function* idleMarks(sourced: Sourced, config: Config): Generator<Problem> {
  const { object } = sourced;
  const { annotations = {} } = object.metadata;
  const warn = (annotation: string, text: string): Problem => ({
    ...warning(sourced, `${annotation} ${text}`),
    line: lineOfAnnotation(sourced, annotation),
  });
  const has = (annotation: string) => annotation in annotations;

  if (has(RERUN_ANNOTATION) && annotations[RERUN_ANNOTATION] !== 'on-change') {
    yield warn(RERUN_ANNOTATION, 'has no effect, since its only value is on-change.');
  } else if (has(RERUN_ANNOTATION) && !runsToCompletion(object)) {
    yield warn(RERUN_ANNOTATION, 'has no effect, since it is for a Job.');
  }
  if (has(RESTART_ANNOTATION) && !['true', 'false'].includes(annotations[RESTART_ANNOTATION] ?? '')) {
    yield warn(RESTART_ANNOTATION, 'has no effect, since it takes "true" or "false".');
  } else if (restartsOnChange(sourced) && !templatePathOf(sourced, config.kinds)) {
    yield warn(RESTART_ANNOTATION, 'has no effect, since it is for a workload with a pod template.');
  }

  if (!followsWaves(sourced, config)) {
    for (const mark of [ARGO_WAVE, ARGO_HOOK].filter(has)) {
      yield warn(mark, 'has no effect on Berth outside a source. To follow it, set syncWaves: true in berth.yaml.');
    }
  } else {
    if (has(ARGO_WAVE) && numberIn(object, ARGO_WAVE) === undefined) yield warn(ARGO_WAVE, NOT_A_NUMBER);
    const hooks = listedIn(object, ARGO_HOOK);
    const first = ARGO_PHASES.find((phase) => hooks.includes(phase));
    for (const hook of hooks.filter((one) => one !== first)) {
      yield warn(ARGO_HOOK, `${hook} has no effect. It runs once for each version, in ${first}.`);
    }
    for (const policy of listedIn(object, ARGO_HOOK_DELETE).filter((one) => one !== 'BeforeHookCreation')) {
      yield warn(ARGO_HOOK_DELETE, `${policy} ${STAYS}`);
    }
  }

  const hooks = helmHooksOf(sourced, config);
  if (has(HELM_HOOK) && !sourced.release) {
    yield warn(HELM_HOOK, 'has no effect on Berth outside a chart that berth.yaml lists with hooks: true.');
  }
  if (hooks.length === 0) return;
  if (has(HELM_WEIGHT) && numberIn(object, HELM_WEIGHT) === undefined) yield warn(HELM_WEIGHT, NOT_A_NUMBER);
  const isBefore = hooks.some((hook) => hook.startsWith('pre-'));
  for (const hook of listedIn(object, HELM_HOOK)) {
    if (!hooks.includes(hook)) yield warn(HELM_HOOK, `${hook} has no effect.`);
    else if (isBefore && hook.startsWith('post-'))
      yield warn(HELM_HOOK, `${hook} runs before the release too, since it has a pre hook.`);
  }
  for (const policy of listedIn(object, HELM_HOOK_DELETE).filter((one) => one !== 'before-hook-creation')) {
    yield warn(HELM_HOOK_DELETE, `${policy} ${STAYS}`);
  }
}

const NOT_A_NUMBER = 'is not a whole number, and counts as 0.';
const STAYS = 'has no effect. A hook stays until its next version, or until its ttlSecondsAfterFinished.';

const linesOf = remembered((_: Sourced) => new Map<string, { line?: number }>());

/** Finding a line parses the file again. */
function lineOfAnnotation(sourced: Sourced, annotation: string): number | undefined {
  return obtain(linesOf(sourced), annotation, () => ({
    line: lineOfField(sourced, ['metadata', 'annotations', annotation]),
  })).line;
}
