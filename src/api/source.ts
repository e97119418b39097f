import { z } from 'zod';
import { buildSettings } from './build-settings.ts';
import { chartSchema } from './chart.ts';
import { clusterAffinitySchema, strings } from './common.ts';

/** An item of `sources` in berth.yaml. */
export const sourceSchema = z.strictObject({
  name: z.string().describe('Shown in plans and reports. Renaming it changes nothing on a cluster.'),
  path: z.string().optional().describe('Its folder, from the one that holds berth.yaml. Optional with charts.'),
  clusters: clusterAffinitySchema.optional().describe('The only clusters that its objects go to. Defaults to all.'),
  substitute: z.boolean().optional().describe("Fill in each cluster's name, provider, region, labels and annotations."),
  namespace: z.string().optional().describe('The namespace of objects that name none.'),
  ignore: strings.optional().describe('What is not read in its folder, written as in a .gitignore there.'),
  charts: z.array(chartSchema).optional().describe('Helm charts to render. Paths are as for the root.'),
  dependsOn: strings.optional().describe('Sources that have to be healthy before anything of this one changes.'),
  wait: z.boolean().optional().describe('With false, those that depend on this source wait only until it is applied.'),
  ...buildSettings,
});
export type Source = z.infer<typeof sourceSchema>;
