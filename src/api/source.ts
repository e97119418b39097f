import { z } from 'zod';
import { buildSettings } from './build-settings.ts';
import { chartSchema } from './chart.ts';
import { clusterAffinitySchema, count, optionalObject, strings } from './common.ts';

/** An item of `sources` in berth.yaml. */
export const sourceSchema = z.strictObject({
  name: z.string().describe('Shown in plans and reports. Renaming it changes nothing on a cluster.'),
  path: z.string().optional().describe('Its folder, from the one that holds berth.yaml. Optional with charts or repo.'),
  clusters: clusterAffinitySchema.optional().describe('The only clusters that its objects go to. Defaults to all.'),
  namespaces: strings.optional().describe('Makes it a tenant, which may place only objects in these. * is a wildcard.'),
  shared: strings.optional().describe('Files and folders outside its own that a tenant may read, such as a base.'),
  serviceAccount: z.string().optional().describe("Apply a tenant's objects as this account of their namespace."),
  repo: z.string().optional().describe('Another Git repository. Paths then start at its top.'),
  branch: z.string().optional().describe('The branch of repo. Defaults to main.'),
  removals: optionalObject({
    maxObjects: count.optional(),
    maxPercent: z.number().min(0).max(100).optional(),
  }).describe("For a tenant, or a source with repo: its own removal budget. Defaults to the root's."),
  substitute: z.boolean().optional().describe("Fill in each cluster's name, provider, region, labels and annotations."),
  namespace: z.string().optional().describe('The namespace of objects that name none.'),
  ignore: strings.optional().describe('What is not read in its folder, written as in a .gitignore there.'),
  charts: z.array(chartSchema).optional().describe('Helm charts to render. Paths are as for the root.'),
  dependsOn: strings.optional().describe('Sources that have to be healthy before anything of this one changes.'),
  wait: z.boolean().optional().describe('With false, those that depend on this source wait only until it is applied.'),
  ...buildSettings,
});
export type Source = z.infer<typeof sourceSchema>;

export const DEFAULT_SOURCE_BRANCH = 'main';
