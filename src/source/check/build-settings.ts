import { cannotBe, type Fault } from '../../api/fault.ts';
import type { Source } from '../../api/source.ts';
import { didYouMean } from '../../api/suggest.ts';
import { isVariableName, VARIABLE_NAME_RULE } from '../finish/envsubst.ts';
import { MAX_WILDCARDS, wildcardsIn } from '../ignore.ts';
import { DNS_LABEL, nameFaults } from './identity.ts';
import { selectorFaults } from './karmada.ts';

/** What is wrong with the build settings of a source that has the right shape. */
export function* buildSettingFaults(source: Source, all: readonly Source[]): Generator<Fault> {
  const { path, directory, kustomize, postBuild, omit = [] } = source;
  for (const field of ['directory', 'kustomize'] as const) {
    if (source[field] && path === undefined) yield { path: [field], text: 'is for a folder. Give the source a path.' };
  }
  if (directory && kustomize) yield { path: ['directory'], text: 'cannot be set with kustomize. Keep one.' };
  for (const field of ['include', 'exclude'] as const) {
    const glob = directory?.[field] ?? '';
    if (glob.length > 1000 || wildcardsIn(glob) > MAX_WILDCARDS) {
      yield {
        path: ['directory', field],
        text: `is past the limit of 1,000 characters or ${MAX_WILDCARDS} wildcards.`,
      };
    }
  }
  if (kustomize?.namespace !== undefined) yield* nameFaults(kustomize.namespace, ['kustomize', 'namespace'], DNS_LABEL);
  for (const [index, patch] of kustomize?.patches?.entries() ?? []) {
    if (!patch.patch === !patch.path)
      yield { path: ['kustomize', 'patches', index], text: 'needs either patch or path.' };
  }
  for (const name of Object.keys(postBuild?.substitute ?? {})) {
    if (!isVariableName(name)) yield { path: ['postBuild', 'substitute', name], text: VARIABLE_NAME_RULE };
  }
  for (const [index, { source: wanted }] of postBuild?.substituteFrom?.entries() ?? []) {
    if (wanted === undefined || all.some(({ name }) => name === wanted)) continue;
    const names = all.map(({ name }) => name);
    const advice = `No source has that name.${didYouMean(wanted, names)}`;
    yield cannotBe(['postBuild', 'substituteFrom', index, 'source'], wanted, advice);
  }
  for (const [index, pattern] of omit.entries()) {
    if (Object.keys(pattern).length === 0)
      yield { path: ['omit', index], text: 'is empty, and would match everything.' };
    yield* selectorFaults(pattern, ['omit', index]);
  }
}
