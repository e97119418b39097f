import { byCondition, conditionIn, failed, type HealthRule, isBehind, reasonOf } from './verdict.ts';

/** An issuer that is not ready is tried again, as when its Secret has yet to be written. */
const issuer: HealthRule = (object) => byCondition(object, conditionIn(object.status, 'Ready'));

/** A renewal that fails leaves a valid certificate ready. */
const certificate: HealthRule = (object) => {
  const verdict = byCondition(object, conditionIn(object.status, 'Ready'));
  const ended = conditionIn(object.status, 'Issuing', 'False');
  const hasFailed = ended && ended.reason !== 'Issued' && !isBehind(object, ended);
  return verdict.is === 'Progressing' && hasFailed ? failed(reasonOf(ended)) : verdict;
};

const request: HealthRule = (object) => {
  const refusal = ['Denied', 'InvalidRequest'].find((type) => conditionIn(object.status, type, 'True'));
  if (refusal) return failed(refusal);
  const ready = conditionIn(object.status, 'Ready');
  return ready?.reason === 'Failed' || ready?.reason === 'Denied' ? failed(ready.reason) : byCondition(object, ready);
};

export const CERT_MANAGER_RULES: Record<string, HealthRule> = {
  'Certificate.cert-manager.io': certificate,
  'CertificateRequest.cert-manager.io': request,
  'Issuer.cert-manager.io': issuer,
  'ClusterIssuer.cert-manager.io': issuer,
};
