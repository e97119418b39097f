import { configSchema } from '../../src/api/config.ts';
import { interestOf } from '../../src/members/nodes/interest.ts';
import {
  limitRangeFactsOf,
  nodeRecordOf,
  PodRecords,
  quotaFactsOf,
  runtimeFactsOf,
} from '../../src/members/nodes/records.ts';
import { summarise } from '../../src/members/nodes/summary.ts';

export const interestIn = (...objects) =>
  interestOf({ config: configSchema.parse({}), objects: objects.map((object) => ({ object })) });

/** The status that a member with these objects gets, after a trip through JSON. `workloads` are the repository's. */
export function statusOf({ nodes, pods = [], quotas = [], limitRanges = [], runtimeClasses = [] }, ...workloads) {
  const records = new PodRecords();
  const unfinished = pods.filter(({ status }) => !['Succeeded', 'Failed'].includes(status?.phase));
  const headcount = {
    nodes: nodes.map(nodeRecordOf),
    pods: unfinished.map((pod) => records.of(pod)),
    quotas: quotas.flatMap((quota) => quotaFactsOf(quota) ?? []),
    limitRanges: limitRanges.flatMap((range) => limitRangeFactsOf(range) ?? []),
    runtimeClasses: runtimeClasses.flatMap((runtime) => runtimeFactsOf(runtime) ?? []),
  };
  return JSON.parse(JSON.stringify(summarise(headcount, interestIn(...workloads))));
}
