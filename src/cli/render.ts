import { Command } from 'commander';
import { leavesObjectsOpen, undecrypted } from '../api/encrypted.ts';
import { describe, type KubeObject } from '../api/object.ts';
import { TIERS, tierOf } from '../api/order.ts';
import { errorIn, hasErrors, type Problem } from '../api/problem.ts';
import type { Repository } from '../api/repository.ts';
import { toYamlDocuments } from '../api/yaml.ts';
import { partOn } from '../plan/sources/parts.ts';
import type { Plan } from '../plan/types.ts';
import { attributedProblems, rootErrorsOf } from '../report/attribution.ts';
import { problemsOf } from '../report/outcome.ts';
import { problemsSection } from '../report/sections.ts';
import { noSuch } from '../report/words.ts';
import { addReadingOptions, load, planUnder } from './load.ts';
import { outputOption, printDocument, printJson, tell } from './output.ts';

export const command = new Command('render')
  .description('print the manifests that one cluster gets')
  .argument('[path]', 'a folder, in a Git repository or not', '.')
  .requiredOption('--cluster <name>', 'the cluster')
  .addOption(outputOption('yaml', 'json'))
  .addHelpText(
    'after',
    `
Secrets are printed with their values, decrypted if sops has the key.
Exit status 1 means that the output may be incomplete: do not prune by it.

Example:
  berth render example-repo --cluster azure-virginia`,
  );

addReadingOptions(command).action(async (folder, options) => {
  const { repository, snapshot, redactor, state } = await load(folder, options);
  const planned = planUnder(state?.mode, snapshot);
  const names = planned.clusters.map(({ name }) => name);
  const known = names.includes(options.cluster);
  // A broken file may be the one that declares the cluster, and then its error is the better message.
  if (!known && rootErrorsOf(repository).length === 0) throw new Error(noSuch('cluster', options.cluster, names));
  const { manifests, gaps, blamed } = manifestsFor(planned, options.cluster);
  if (options.output === 'json') printJson({ apiVersion: 'v1', kind: 'List', items: manifests });
  else process.stdout.write(toYamlDocuments(manifests));

  const problems = problemsOf(
    redactor,
    repository.problems,
    attributedProblems(repository, [...planned.problems, ...gaps]),
    unread(repository, blamed),
  );
  printDocument([...problemsSection('warning', problems), ...problemsSection('error', problems)], process.stderr);
  if (hasErrors(problems)) process.exitCode = 1;
  else if (!manifests.length) tell(`Nothing is placed on ${options.cluster}.`);
});

/** In an order that `kubectl apply` can take, with an error for each object that may be missing. */
function manifestsFor(planned: Plan, cluster: string) {
  const manifests: KubeObject[] = [];
  const gaps: Problem[] = [];
  const blamed = new Set<string>();
  for (const binding of planned.bindings) {
    const { file, line } = binding.source ?? {};
    const gap = (news: string) =>
      gaps.push({ severity: 'error', file, line, message: `${describe(binding.resource)} ${news}` });
    if (!binding.scheduled) gap(`is unschedulable: ${binding.message}`);
    if (!binding.clusters.some(({ name }) => name === cluster)) continue;
    const rendered = planned.render(binding, cluster);
    const [closed] = undecrypted(partOn(binding, cluster)?.source?.encrypted);
    if (closed) blamed.add(closed.file);
    if (closed) gap(`is left out, because ${closed.file === file ? 'it' : closed.file} cannot be decrypted.`);
    else if ('manifest' in rendered) manifests.push(rendered.manifest);
    else gap(`is left out: ${rendered.held}`);
  }
  const rank = (manifest: KubeObject) => Number(tierOf(manifest) > TIERS.container);
  return { manifests: manifests.sort((a, b) => rank(a) - rank(b)), gaps, blamed };
}

/** Why sops did not decrypt each file that something is missing for, or may be. */
function unread({ encrypted, problems }: Repository, blamed: ReadonlySet<string>): Problem[] {
  const said = new Set(problems.map(({ file, message }) => `${file} ${message}`));
  return undecrypted(encrypted).flatMap((source) => {
    const message = `cannot be decrypted: ${source.failure}`;
    if (said.has(`${source.file} ${message}`) || !(blamed.has(source.file) || leavesObjectsOpen(source))) return [];
    said.add(`${source.file} ${message}`);
    return [errorIn(source.file, message)];
  });
}
