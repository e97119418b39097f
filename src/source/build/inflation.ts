import path from 'node:path';
import type { Problem } from '../../api/problem.ts';
import { defined } from '../../lib/collections.ts';
import { TOOL_TIMEOUT_MS } from '../limits.ts';
import { asksOf, seenBy, unlessGiven } from './asks.ts';
import type { KustomizeChart } from './helm-charts.ts';
import type { Staging } from './inputs.ts';
import { writeInto } from './tool.ts';

/** Puts the charts of `helmCharts` where kustomize finds them with no download, and gives what stood in the way. */
export async function stageCharts(charts: readonly KustomizeChart[], staging: Staging): Promise<Problem[]> {
  const problems: Problem[] = [];
  for (const { files } of charts) problems.push(...(await files.fetchInto(staging)));
  for (const { files, entry } of problems.length > 0 || staging.capabilities ? [] : charts) {
    const own = [...staging.contents].filter(([staged]) => staged.startsWith(files.target));
    const asks = unlessGiven(await asksOf([...own, ['inline', JSON.stringify(entry.valuesInline ?? {})]]), entry);
    staging.asks = {
      kubeVersion: asks.kubeVersion || !!staging.asks?.kubeVersion,
      apiVersions: asks.apiVersions || !!staging.asks?.apiVersions,
    };
  }
  return problems;
}

export function helmChartsField(charts: readonly KustomizeChart[], { capabilities }: Staging) {
  const helmCharts = charts.map(({ entry }) => defined({ ...entry, ...seenBy(entry, capabilities) }));
  return helmCharts.length > 0 ? { helmCharts } : {};
}

/**
 * Gives kustomize a Helm that can only render. The script answers for the version itself, since kustomize before 5.8.1
 * turns Helm 4 away though its `template` is the same. It limits Helm's time, since ending kustomize does not end Helm.
 */
export async function helmFlags(scratch: string, templateFlags: readonly string[]): Promise<string[]> {
  const script = `#!/bin/sh
case $1 in
  version) echo v3.16.0 ;;
  template) ulimit -t ${TOOL_TIMEOUT_MS / 1000} 2>/dev/null; exec helm "$@" ${templateFlags.join(' ')} ;;
  *) echo "helm $1 is not allowed" >&2; exit 1 ;;
esac
`;
  await writeInto(scratch, [['render-only-helm', script]], 0o700);
  return ['--enable-helm', `--helm-command=${path.join(scratch, 'render-only-helm')}`];
}

/** kustomize follows Helm's words with the whole command line. Any end but status 1 is no fault of the chart. */
export function helmComplaint(complaint: string): { said: string; helmCrashed: boolean } {
  const [, before, ending] = /^(.*): unable to run: '.*installed\?\): ([^\n']*)/s.exec(complaint) ?? [];
  if (before === undefined || ending === undefined) return { said: complaint, helmCrashed: false };
  const helmCrashed = !/^exit status 1\b/.test(ending);
  const said = before.replace(/\s*Use --debug flag[\s\S]*/, '').replace(/\bError: /g, '');
  return { said: helmCrashed ? `helm did not finish (${ending}). ${said}` : said, helmCrashed };
}
