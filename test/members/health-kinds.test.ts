import { describe, expect, test } from 'vitest';
import { causeAmong } from '../../src/members/health/pod-cause.ts';
import { podQueryOf } from '../../src/members/health/pod-query.ts';
import { assess, NOT_SEEN } from '../../src/members/health.ts';

const of =
  (apiVersion, kind, metadata = {}) =>
  (status = undefined, spec = {}) => ({
    apiVersion,
    kind,
    metadata: { name: 'one', namespace: 'shop', generation: 2, ...metadata },
    spec,
    status,
  });
/** Each is written `Type=Status/Reason@generation`, and is of generation 2 unless it says otherwise. */
const having = (...written) => ({
  conditions: written.map((text) => {
    const [, type, status, reason, generation = 2] = /^(\w+)=(\w+)(?:\/(\w+))?(?:@(\d))?$/.exec(text);
    return { type, status, reason, observedGeneration: Number(generation) || undefined };
  }),
});
const HEALTHY = 'Healthy';
const UNSEEN = `Progressing: ${NOT_SEEN}`;
const waiting = (cause) => `Progressing: it is not ready (${cause})`;
const verdicts = (name, rows) =>
  test.each(rows.map(([object, expected]) => [object.kind, expected, object]))(
    `${name} %#: %s is %s`,
    (_, expected, object) => {
      const { health, reason } = assess(object, undefined);
      expect(reason ? `${health}: ${reason}` : health).toBe(expected);
    },
  );

const [gatewayClass, gateway, route] = ['GatewayClass', 'Gateway', 'GRPCRoute'].map((kind) =>
  of('gateway.networking.k8s.io/v1', kind),
);
const PROGRAMMED = having('Accepted=True', 'Programmed=True');
const parent = (parentRef, ...conditions) => ({ parentRef, ...having(...conditions) });
const EDGE = { name: 'edge' };
const under = (parentRefs, ...parents) => route({ parents }, { parentRefs });

verdicts('Gateway API', [
  [gatewayClass(having('Accepted=Unknown/Pending@0')), UNSEEN],
  [gatewayClass(having('Accepted=True')), HEALTHY],
  [gatewayClass(having('Accepted=False/InvalidParameters')), 'Failed: InvalidParameters'],
  [gateway(having('Accepted=Unknown/Pending@0', 'Programmed=Unknown/Pending@0')), UNSEEN],
  [gateway(PROGRAMMED), HEALTHY],
  [gateway(having('Accepted=True', 'Programmed=True@1')), UNSEEN],
  [gateway(having('Accepted=True', 'Programmed=False/AddressNotAssigned')), waiting('AddressNotAssigned')],
  [
    gateway({ ...PROGRAMMED, listeners: [having('ResolvedRefs=False/InvalidCertificateRef')] }),
    waiting('InvalidCertificateRef'),
  ],
  [route(undefined, { parentRefs: [EDGE] }), UNSEEN],
  [route(), HEALTHY],
  [
    under([EDGE], parent({ ...EDGE, kind: 'Gateway', namespace: 'shop' }, 'Accepted=True', 'ResolvedRefs=True')),
    HEALTHY,
  ],
  [under([{ ...EDGE, port: 443 }], parent(EDGE, 'Accepted=True')), HEALTHY],
  [under([EDGE, { name: 'inner' }], parent(EDGE, 'Accepted=True')), UNSEEN],
  [under([{ ...EDGE, sectionName: 'tls' }], parent({ ...EDGE, sectionName: 'plain' }, 'Accepted=True')), UNSEEN],
  [under([EDGE], parent(EDGE, 'Accepted=True'), parent({ name: 'former' }, 'Accepted=False@1')), HEALTHY],
  [under([EDGE], parent(EDGE, 'Accepted=True@1')), UNSEEN],
  [under([EDGE], parent(EDGE, 'Accepted=False/NotAllowedByListeners')), 'Failed: NotAllowedByListeners'],
  [under([EDGE], parent(EDGE, 'Accepted=True', 'PartiallyInvalid=True/UnsupportedValue')), 'Failed: UnsupportedValue'],
  [under([EDGE], parent(EDGE, 'Accepted=True', 'ResolvedRefs=False/BackendNotFound')), waiting('BackendNotFound')],
]);

const autoscaler = of('autoscaling/v2', 'HorizontalPodAutoscaler');
const annotations = {
  'autoscaling.alpha.kubernetes.io/conditions': JSON.stringify(having('AbleToScale=True').conditions),
};
const apiService = of('apiregistration.k8s.io/v1', 'APIService');
const crd = of('apiextensions.k8s.io/v1', 'CustomResourceDefinition');

verdicts('Kubernetes', [
  [autoscaler({ desiredReplicas: 0 }), HEALTHY],
  [autoscaler(having('AbleToScale=True', 'ScalingActive=True', 'ScalingLimited=True')), HEALTHY],
  [autoscaler(having('AbleToScale=True', 'ScalingActive=False/ScalingDisabled')), HEALTHY],
  [
    autoscaler(having('AbleToScale=True', 'ScalingActive=False/FailedGetResourceMetric')),
    waiting('FailedGetResourceMetric'),
  ],
  [autoscaler(having('AbleToScale=False/FailedGetScale')), waiting('FailedGetScale')],
  [autoscaler(having('AbleToScale=True', 'ScalingActive=False/AmbiguousSelector')), 'Failed: AmbiguousSelector'],
  [of('autoscaling/v1', 'HorizontalPodAutoscaler', { annotations })({}), HEALTHY],
  [apiService({}), UNSEEN],
  [apiService(having('Available=True')), HEALTHY],
  [apiService(having('Available=False/MissingEndpoints')), waiting('MissingEndpoints')],
  [crd({ conditions: null }), 'Progressing: it is not ready'],
  [crd(having('Established=True', 'NamesAccepted=True')), HEALTHY],
  [crd(having('Established=True', 'NamesAccepted=False/KindConflict')), 'Failed: KindConflict'],
]);

const [certificate, issuer, request] = ['Certificate', 'ClusterIssuer', 'CertificateRequest'].map((kind) =>
  of('cert-manager.io/v1', kind),
);

verdicts('cert-manager', [
  [certificate(), UNSEEN],
  [certificate(having('Ready=True@1')), UNSEEN],
  [certificate(having('Ready=False/DoesNotExist', 'Issuing=True')), waiting('DoesNotExist')],
  [certificate(having('Ready=False/DoesNotExist', 'Issuing=False/Failed')), 'Failed: Failed'],
  [certificate(having('Ready=False/DoesNotExist', 'Issuing=False/Failed@1')), waiting('DoesNotExist')],
  [certificate(having('Ready=True', 'Issuing=False/Failed')), HEALTHY],
  [issuer(), UNSEEN],
  [issuer(having('Ready=True')), HEALTHY],
  [
    issuer({ conditions: [null, { type: 'Ready', status: 'False', reason: 'token s3cr3t is wrong' }] }),
    waiting('Ready'),
  ],
  [request(having('Denied=True')), 'Failed: Denied'],
]);

const [rollout, analysis, experiment] = ['Rollout', 'AnalysisRun', 'Experiment'].map((kind) =>
  of('argoproj.io/v1alpha1', kind),
);
const referring = of('argoproj.io/v1alpha1', 'Rollout', {
  annotations: { 'rollout.argoproj.io/workload-generation': '5' },
});
const DONE = { phase: 'Healthy', observedGeneration: '2', readyReplicas: 1 };

verdicts('Argo Rollouts', [
  [rollout(undefined, { replicas: 0 }), UNSEEN],
  [rollout({ ...DONE, phase: 'Degraded', observedGeneration: '1' }), UNSEEN],
  [rollout({ ...DONE, phase: 'Degraded', ...having('Progressing=False/RolloutAborted') }), 'Failed: RolloutAborted'],
  [rollout({ ...DONE, phase: 'Paused' }), waiting('Paused')],
  [referring({ ...DONE, workloadObservedGeneration: '4' }), UNSEEN],
  [referring({ ...DONE, workloadObservedGeneration: '5' }), HEALTHY],
  [analysis(), UNSEEN],
  [analysis({ phase: 'Inconclusive' }), 'Failed: Inconclusive'],
  [experiment({ phase: 'Running' }), 'Progressing: it is not ready'],
  [experiment({ phase: 'Successful' }), HEALTHY],
]);

const release = of('helm.toolkit.fluxcd.io/v2', 'HelmRelease');
const helmRepository = of('source.toolkit.fluxcd.io/v1', 'HelmRepository');
const NEW = { observedGeneration: -1 };

verdicts('Flux', [
  [release(NEW), UNSEEN],
  [release({ observedGeneration: 2, ...having('Ready=True') }), HEALTHY],
  [release({ observedGeneration: 1, ...having('Ready=True') }), UNSEEN],
  [release({ ...NEW, ...having('Ready=False/InstallFailed') }), waiting('InstallFailed')],
  [release(having('Ready=False', 'Stalled=True/RetriesExceeded')), 'Failed: RetriesExceeded'],
  [release(having('Ready=False@1', 'Stalled=True/RetriesExceeded@1')), UNSEEN],
  [release(NEW, { suspend: true }), HEALTHY],
  [release(having('Ready=True@1'), { suspend: true }), HEALTHY],
  [release(having('Ready=False@1'), { suspend: true }), waiting('Suspended')],
  [helmRepository(NEW), UNSEEN],
  [helmRepository(NEW, { type: 'oci' }), HEALTHY],
  [of('notification.toolkit.fluxcd.io/v1beta3', 'Alert')(), HEALTHY],
]);

describe('the cause', () => {
  const pod = of('v1', 'Pod');
  const podWith = (container, spec = {}) => pod({ containerStatuses: [{ ready: false, ...container }] }, spec);
  const waits = (reason) => ({ state: { waiting: { reason } } });
  const crash = (reason) => ({ terminated: { exitCode: 1, reason } });

  test.each([
    ['ImagePullBackOff', [podWith(waits('ErrImagePull')), podWith(waits('ImagePullBackOff'))]],
    ['CreateContainerConfigError', [pod({ initContainerStatuses: [waits('CreateContainerConfigError')] })]],
    [
      'CrashLoopBackOff',
      [
        podWith(waits('CrashLoopBackOff')),
        podWith({ state: crash('Error') }),
        podWith({ state: { running: {} }, lastState: crash('Error') }),
      ],
    ],
    [
      'OOMKilled',
      [
        podWith({ ...waits('CrashLoopBackOff'), lastState: crash('OOMKilled') }),
        podWith({ state: crash('OOMKilled') }),
      ],
    ],
    ['ContainerFailed', [podWith({ state: crash('Error') }, { restartPolicy: 'Never' })]],
    ['Unschedulable', [pod(having('PodScheduled=False/Unschedulable'))]],
    [
      undefined,
      [
        podWith(waits('ContainerCreating')),
        podWith({ ready: true, lastState: crash('OOMKilled') }),
        pod({ phase: 'Failed', reason: 'Evicted' }),
      ],
    ],
  ])('is %s in every state that it goes through', (cause, states) => {
    for (const state of states) expect(causeAmong([state])).toBe(cause);
  });

  test('of pods that cannot be created is sorted, and not quoted', () => {
    const message = 'pods "web-x7" is forbidden: exceeded quota: small, requested: pods=1';
    const conditions = [{ type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message }];
    const deployment = of('apps/v1', 'Deployment')({ observedGeneration: 2, conditions }, { replicas: 2 });
    expect(assess(deployment, 2).reason).toBe('0 of 2 ready (FailedCreate: exceeded quota)');
  });

  const selector = { matchLabels: { app: 'db' } };
  const expressions = [
    { key: 'a', operator: 'NotIn', values: ['x', 'y'] },
    { key: 'b', operator: 'DoesNotExist' },
  ];
  const generation = { annotations: { 'deprecated.daemonset.template.generation': '3' } };
  test.each([
    [
      'app=db,controller-revision-hash=db-2',
      of('apps/v1', 'StatefulSet')({ updateRevision: 'db-2' }, { selector, template: {} }),
    ],
    ['app=db,pod-template-generation=3', of('apps/v1', 'DaemonSet', generation)({}, { selector, template: {} })],
    [
      'a notin (x,y),!b',
      of('example.com/v1', 'Pool')({}, { selector: { matchExpressions: expressions }, replicas: 1 }),
    ],
    ['app=db', of('example.com/v1', 'Pool')({ selector: 'app=db' }, { replicas: 1 })],
    [undefined, of('example.com/v1', 'Pool')({}, { selector: {}, replicas: 1 })],
    [undefined, of('v1', 'Service')({}, { selector: { app: 'db' } })],
  ])('is sought among the pods with %s', (labelSelector, object) => {
    expect(podQueryOf(object, false)?.labelSelector).toBe(labelSelector);
  });
});
