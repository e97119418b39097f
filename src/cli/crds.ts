import { Command } from 'commander';
import { decisionCrd, hubCrds } from '../api/crds.ts';
import { toYamlDocuments } from '../api/yaml.ts';

export const command = new Command('crds')
  .description('print the CRDs that make a plain API server a hub')
  .option('--decisions', "also print the PlacementDecision CRD, for Argo CD's clusterDecisionResource generator")
  .addHelpText(
    'after',
    `
The daemon installs these where they are missing. Do not apply them to a Karmada control plane, which has its own.

Example:
  berth crds | kubectl apply --server-side -f -`,
  )
  .action(({ decisions }) => {
    process.stdout.write(toYamlDocuments([...hubCrds(), ...(decisions ? [decisionCrd()] : [])]));
  });
