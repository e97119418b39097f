import { z } from 'zod';
import { strings } from './common.ts';

/** An item of `charts` in berth.yaml. */
export const chartSchema = z.strictObject({
  path: z.string().describe('The folder that holds Chart.yaml.'),
  release: z.string().optional().describe("The release name. Defaults to the folder's name."),
  namespace: z.string().optional().describe('The release namespace, and that of objects which name none.'),
  valuesFiles: strings.optional().describe('Paths from the folder that holds berth.yaml.'),
  values: z.looseObject({}).optional().describe('Applied after valuesFiles.'),
  kubeVersion: z.string().optional().describe("The Kubernetes version that templates see. Defaults to Helm's."),
  apiVersions: strings.optional().describe('API versions that templates see, beyond the built-in ones.'),
  hooks: z.boolean().optional().describe('Deliver install and upgrade hooks as ordinary objects.'),
});
export type ListedChart = z.infer<typeof chartSchema>;
