import type { KubeObject } from '../../api/object.ts';
import {
  BEHIND,
  conditionIn,
  failed,
  HEALTHY,
  type HealthRule,
  healthyIf,
  progressing,
  readyCount,
  reasonOf,
  statusAt,
  UNSEEN,
  wantedBy,
} from './verdict.ts';

/** Its controller writes generations as text. The second is that of the Deployment in its `workloadRef`. */
function lags(rollout: KubeObject): boolean {
  const { generation, annotations } = rollout.metadata;
  return (
    Number(statusAt(rollout, 'observedGeneration')) < Number(generation) ||
    Number(statusAt(rollout, 'workloadObservedGeneration')) <
      Number(annotations?.['rollout.argoproj.io/workload-generation'])
  );
}

const rollout: HealthRule = (object) => {
  const phase = statusAt(object, 'phase');
  if (!phase && !statusAt(object, 'observedGeneration')) return UNSEEN;
  if (lags(object)) return BEHIND;
  const failure = conditionIn(object.status, 'Progressing', 'False');
  if (failure) return failed(reasonOf(failure));
  if (phase === 'Degraded') return failed(conditionIn(object.status, 'InvalidSpec', 'True')?.type ?? phase);
  if (phase === 'Paused') return progressing(phase);
  return healthyIf((phase ?? 'Healthy') === 'Healthy' && readyCount(object) >= wantedBy(object));
};

const analysis: HealthRule = (object) => {
  const phase = statusAt(object, 'phase');
  if (!phase) return UNSEEN;
  if (phase === 'Failed' || phase === 'Error' || phase === 'Inconclusive') return failed(phase);
  return phase === 'Successful' ? HEALTHY : progressing();
};

export const ANALYSIS_RULES: Record<string, HealthRule> = {
  'AnalysisRun.argoproj.io': analysis,
  'Experiment.argoproj.io': analysis,
};

export const ARGO_ROLLOUTS_RULES: Record<string, HealthRule> = { 'Rollout.argoproj.io': rollout, ...ANALYSIS_RULES };
