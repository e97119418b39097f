import { type KubeObject, valueAt } from '../../api/object.ts';
import {
  BEHIND,
  byCondition,
  conditionIn,
  failed,
  HEALTHY,
  type HealthRule,
  type HealthVerdict,
  isBehind,
  progressing,
  reasonOf,
  recordsAt,
  UNSEEN,
  worstOf,
} from './verdict.ts';

const GROUP = 'gateway.networking.k8s.io';
/** The CRDs give a new object conditions with these reasons, before any controller has seen it. */
const NOT_YET = ['Pending', 'Waiting', 'NotReconciled'];

function accepted(object: KubeObject, status: unknown): HealthVerdict {
  const condition = conditionIn(status, 'Accepted');
  if (!condition) return UNSEEN;
  if (isBehind(object, condition)) return BEHIND;
  if (condition.status === 'True') return HEALTHY;
  const reason = reasonOf(condition);
  if (NOT_YET.includes(reason)) return condition.observedGeneration ? progressing(reason) : UNSEEN;
  return condition.status === 'False' ? failed(reason) : progressing(reason);
}

/** For conditions that a controller may leave out. What is missing, such as a Service or a Secret, may yet come. */
function whereReported(object: KubeObject, status: unknown, ...types: string[]): HealthVerdict[] {
  return types.flatMap((type) => conditionIn(status, type) ?? []).map((found) => byCondition(object, found));
}

function gateway(object: KubeObject): HealthVerdict {
  const verdict = accepted(object, object.status);
  if (verdict !== HEALTHY) return verdict;
  const programmed = conditionIn(object.status, 'Programmed');
  return worstOf([
    programmed ? byCondition(object, programmed) : progressing(),
    ...recordsAt(object.status, 'listeners').flatMap((listener) =>
      whereReported(object, listener, 'Accepted', 'ResolvedRefs', 'Programmed'),
    ),
  ]);
}

function isSameParent({ metadata }: KubeObject, asked: unknown, reported: unknown): boolean {
  const port = valueAt(asked, ['port']);
  // Not every controller repeats the port.
  const defaults = { group: GROUP, kind: 'Gateway', namespace: metadata.namespace, name: '', sectionName: '', port };
  return Object.entries(defaults).every(
    ([field, absent]) => (valueAt(asked, [field]) ?? absent) === (valueAt(reported, [field]) ?? absent),
  );
}

function onParent(route: KubeObject, parent: unknown): HealthVerdict {
  const verdict = accepted(route, parent);
  if (verdict !== HEALTHY) return verdict;
  const dropsRules = conditionIn(parent, 'PartiallyInvalid', 'True');
  if (dropsRules && !isBehind(route, dropsRules)) return failed(reasonOf(dropsRules));
  return worstOf([HEALTHY, ...whereReported(route, parent, 'ResolvedRefs')]);
}

/** Every parent that it names has to take it. What a former parent has left in its status does not count. */
const route: HealthRule = (object) => {
  const [asked, reported] = [recordsAt(object.spec, 'parentRefs'), recordsAt(object.status, 'parents')];
  const on = (parents: unknown[]) => worstOf(parents.map((parent) => onParent(object, parent)));
  if (asked.length > 0) {
    return worstOf(asked.map((ref) => on(reported.filter(({ parentRef }) => isSameParent(object, ref, parentRef)))));
  }
  return valueAt(object.spec, ['useDefaultGateways']) === 'All' ? on(reported) : undefined;
};

export const GATEWAY_RULES: Record<string, HealthRule> = {
  [`GatewayClass.${GROUP}`]: (object) => accepted(object, object.status),
  [`Gateway.${GROUP}`]: gateway,
  [`ListenerSet.${GROUP}`]: gateway,
  ...Object.fromEntries(['HTTP', 'GRPC', 'TLS', 'TCP', 'UDP'].map((protocol) => [`${protocol}Route.${GROUP}`, route])),
};
