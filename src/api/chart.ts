import { z } from 'zod';
import { optionalList, strings } from './common.ts';

/** An item of `charts` in berth.yaml. */
export const chartSchema = z.strictObject({
  path: z.string().optional().describe('The folder that holds Chart.yaml. Or give repo and chart.'),
  repo: z.string().optional().describe('A Helm repository (https://…) or an OCI registry (oci://…).'),
  chart: z.string().optional().describe("The chart's name in repo."),
  version: z.string().optional().describe('A version, or a range that berth lock pins. Defaults to the newest.'),
  release: z.string().optional().describe("The release name. Defaults to the folder's name, or to chart."),
  namespace: z.string().optional().describe('The release namespace, and that of objects which name none.'),
  valuesFiles: strings.optional().describe('Paths from the folder that holds berth.yaml.'),
  values: z.looseObject({}).optional().describe('Applied after valuesFiles.'),
  parameters: optionalList({ name: z.string(), value: z.string(), forceString: z.boolean().optional() }).describe(
    "Applied after values, as Helm's --set, or --set-string with forceString.",
  ),
  fileParameters: optionalList({ name: z.string(), path: z.string() }).describe("As Helm's --set-file."),
  kubeVersion: z.string().optional().describe("The Kubernetes version that templates see. Defaults to each cluster's."),
  apiVersions: strings.optional().describe('API versions that templates see, beyond the built-in ones.'),
  hooks: z.boolean().optional().describe('Deliver install and upgrade hooks as ordinary objects.'),
  skipCrds: z.boolean().optional().describe("Leave out the chart's crds folder."),
  skipSchemaValidation: z.boolean().optional().describe('Do not check the values against values.schema.json.'),
});
export type ListedChart = z.infer<typeof chartSchema>;
