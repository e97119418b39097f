import { defined } from '../lib/collections.ts';
import type { Config } from './config.ts';
import type { KubeObject, TypeMeta } from './object.ts';
import type { Sourced } from './repository.ts';
import { typeOf } from './workloads.ts';

export const DEPENDS_ON_ANNOTATION = 'berth.dev/depends-on';
export const RERUN_ANNOTATION = 'berth.dev/rerun';
export const RESTART_ANNOTATION = 'berth.dev/restart-on-change';
export const CLI_UTILS_DEPENDS_ON = 'config.kubernetes.io/depends-on';
export const ARGO_WAVE = 'argocd.argoproj.io/sync-wave';
export const ARGO_HOOK = 'argocd.argoproj.io/hook';
export const ARGO_HOOK_DELETE = 'argocd.argoproj.io/hook-delete-policy';
export const HELM_HOOK = 'helm.sh/hook';
export const HELM_WEIGHT = 'helm.sh/hook-weight';
export const HELM_HOOK_DELETE = 'helm.sh/hook-delete-policy';

/** In the order that Argo CD runs them. */
export const ARGO_PHASES = ['PreSync', 'Sync', 'PostSync'];

/** The items of an annotation that is a list with commas. */
export function listedIn({ metadata }: KubeObject, annotation: string): string[] {
  return (metadata.annotations?.[annotation] ?? '').split(/[\s,]+/).filter(Boolean);
}

/** An object that another names. What is absent is not said. */
export interface Reference {
  readonly annotation: string;
  readonly text: string;
  /** Absent when the text has the wrong form. */
  readonly target?: {
    readonly group?: string;
    readonly namespace?: string;
    readonly kind: string;
    readonly name: string;
  };
}

function ownTarget(text: string): Reference['target'] {
  const [, namespace, kind, group, name] = /^(?:([^/]+)\/)?([^/.]+)(?:\.([^/]+))?\/([^/]+)$/.exec(text) ?? [];
  return kind && name ? defined({ group, namespace, kind, name }) : undefined;
}

/** An object with no namespace in this form is cluster-scoped. */
function cliUtilsTarget(text: string): Reference['target'] {
  const [, group, namespace = '', kind, name] =
    /^([^/]*)\/(?:namespaces\/([^/]+)\/)?([^/]+)\/([^/]+)$/.exec(text) ?? [];
  return kind && name ? { group, namespace, kind, name } : undefined;
}

export function referencesOf(object: KubeObject): Reference[] {
  const forms = { [DEPENDS_ON_ANNOTATION]: ownTarget, [CLI_UTILS_DEPENDS_ON]: cliUtilsTarget };
  return Object.entries(forms).flatMap(([annotation, targetOf]) =>
    listedIn(object, annotation).map((text) => ({ annotation, text, target: targetOf(text) })),
  );
}

/** Argo CD's waves and hooks apply within a source, and at the root only when asked for. */
export const followsWaves = ({ sourceName, boundBy }: Sourced, { syncWaves }: Config): boolean =>
  sourceName !== undefined || boundBy !== undefined || syncWaves === true;

/** A hook that only Argo CD's own failures and deletions set off, or that it skips. */
export function isIdleHook(object: KubeObject): boolean {
  const hooks = listedIn(object, ARGO_HOOK);
  return hooks.length > 0 && !hooks.some((hook) => ARGO_PHASES.includes(hook));
}

/** A hook of a chart with `hooks: true`. As in Argo CD, its own annotation outranks Helm's. */
export function helmHooksOf(sourced: Sourced, config: Config): string[] {
  const isArgos = followsWaves(sourced, config) && listedIn(sourced.object, ARGO_HOOK).length > 0;
  const hooks = sourced.release && !isArgos ? listedIn(sourced.object, HELM_HOOK) : [];
  return hooks.filter((hook) => /^(pre|post)-(install|upgrade)$/.test(hook));
}

export function isHook(sourced: Sourced, config: Config): boolean {
  const isArgos = followsWaves(sourced, config) && listedIn(sourced.object, ARGO_HOOK).length > 0;
  return isArgos || helmHooksOf(sourced, config).length > 0;
}

export const runsToCompletion = (type: TypeMeta): boolean => ['Job.batch', 'Pod.'].includes(typeOf(type));

/** Whether it runs once for each version, and is replaced for the next. */
export function runsOnce(sourced: Sourced | undefined, config: Config): boolean {
  if (!sourced?.object.metadata.annotations || !runsToCompletion(sourced.object)) return false;
  return sourced.object.metadata.annotations[RERUN_ANNOTATION] === 'on-change' || isHook(sourced, config);
}

export const restartsOnChange = (sourced: Sourced | undefined): boolean =>
  sourced?.object.metadata.annotations?.[RESTART_ANNOTATION] === 'true';

const ORDER_MARKS = [
  DEPENDS_ON_ANNOTATION,
  CLI_UTILS_DEPENDS_ON,
  RERUN_ANNOTATION,
  RESTART_ANNOTATION,
  ARGO_WAVE,
  ARGO_HOOK,
  HELM_HOOK,
];

export function hasOrderMarks({ object: { metadata } }: Sourced): boolean {
  const { annotations } = metadata;
  return annotations !== undefined && ORDER_MARKS.some((mark) => mark in annotations);
}

/** A wave or a weight. Both tools take what is no whole number for 0. */
export function numberIn({ metadata }: KubeObject, annotation: string): number | undefined {
  const text = metadata.annotations?.[annotation];
  return text !== undefined && /^[-+]?\d{1,9}$/.test(text) ? Number(text) : undefined;
}
