const SHORT_NAMES = new Map(
  Object.entries({
    cj: 'cronjob',
    cm: 'configmap',
    crd: 'customresourcedefinition',
    deploy: 'deployment',
    ds: 'daemonset',
    // A FederatedHPA is placed as the autoscaler of the same name.
    federatedhpa: 'horizontalpodautoscaler',
    fhpa: 'horizontalpodautoscaler',
    hpa: 'horizontalpodautoscaler',
    ing: 'ingress',
    ns: 'namespace',
    pdb: 'poddisruptionbudget',
    pvc: 'persistentvolumeclaim',
    rs: 'replicaset',
    sa: 'serviceaccount',
    sts: 'statefulset',
    svc: 'service',
  }),
);

/** Whether kubectl takes a word in lower case, such as `deploy` or `deployments`, for a kind. */
export function isWordForKind(noun: string, kind: string): boolean {
  const singular = kind.toLowerCase();
  const forms = [singular, `${singular}s`, `${singular}es`, singular.replace(/y$/, 'ies')];
  return forms.includes(noun) || SHORT_NAMES.get(noun) === singular;
}
