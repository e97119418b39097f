import { textAt } from '../../api/fault.ts';
import { isRecord } from '../../api/object.ts';
import type { Path } from '../../api/yaml/syntax.ts';

/** What kustomize does with a path or a URL that it is given. */
export type Use = 'resource' | 'yaml' | 'patch' | 'env' | 'data' | 'plugin';

export const KUSTOMIZATION_FIELDS =
  `apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels labels
  commonAnnotations patchesStrategicMerge patchesJson6902 patches images imageTags replacements replicas vars
  sortOptions resources components crds bases configMapGenerator secretGenerator helmGlobals helmCharts
  helmChartInflationGenerator generatorOptions configurations generators transformers validators buildMetadata`.split(
    /\s+/,
  );

const generator = (prefix: string) =>
  ({ [`${prefix}files.*`]: 'data', [`${prefix}envs.*`]: 'env', [`${prefix}env`]: 'env' }) as const;

/** Every field of a kustomization through which kustomize opens something. */
export const KUSTOMIZATION_REFERENCES: Record<string, Use> = {
  'resources.*': 'resource',
  'bases.*': 'resource',
  'components.*': 'resource',
  'crds.*': 'yaml',
  'configurations.*': 'yaml',
  'openapi.path': 'yaml',
  'patches.*.path': 'yaml',
  'patchesJson6902.*.path': 'yaml',
  'patchesStrategicMerge.*': 'patch',
  'replacements.*.path': 'yaml',
  ...generator('configMapGenerator.*.'),
  ...generator('secretGenerator.*.'),
  'generators.*': 'plugin',
  'transformers.*': 'plugin',
  'validators.*': 'plugin',
};

/** The same for the settings of kustomize's built-in generators and transformers. */
export const BUILT_IN_REFERENCES: Record<string, Use> = {
  path: 'yaml',
  'paths.*': 'patch',
  targetFilePath: 'yaml',
  'replacements.*.path': 'yaml',
  ...generator(''),
};

const BUILT_IN_KINDS = new Set([
  ...['ConfigMap', 'Secret', 'IAMPolicy'].map((name) => `${name}Generator`),
  ...`Annotations Hash ImageTag Label Namespace Patch PatchJson6902 PatchStrategicMerge Prefix PrefixSuffix Replacement
    ReplicaCount Suffix ValueAdd`
    .split(/\s+/)
    .map((name) => `${name}Transformer`),
]);

/** kustomize prints settings and reads them again, which could turn a quoted << into a merge of unchecked fields. */
export const isBuiltIn = (settings: unknown) =>
  textAt(settings, 'apiVersion') === 'builtin' &&
  BUILT_IN_KINDS.has(textAt(settings, 'kind')) &&
  !JSON.stringify(settings).includes('"<<":');

/** kustomize matches field names as Go does: whatever their letter case. */
export const folded = (name: string) => name.toUpperCase().toLowerCase();

/** The strings at dotted patterns, in which `*` stands for every item of a list. */
export function referencesAt(root: unknown, ...patterns: string[]) {
  const found: { text: string; path: Path; replace: (text: string) => void }[] = [];
  const visit = (parent: unknown, [step, ...rest]: string[], path: Path): void => {
    let keys: (string | number)[] = [];
    if (step === '*' && Array.isArray(parent)) keys = [...parent.keys()];
    else if (isRecord(parent)) keys = Object.keys(parent).filter((key) => folded(key) === step);
    for (const key of keys) {
      const slots = parent as Record<string | number, unknown>;
      const text = slots[key];
      if (rest.length > 0) visit(text, rest, [...path, key]);
      else if (typeof text === 'string' && text !== '') {
        found.push({ text, path: [...path, key], replace: (next) => Object.assign(slots, { [key]: next }) });
      }
    }
  };
  for (const pattern of patterns) visit(root, folded(pattern).split('.'), []);
  return found;
}

export const looksRemote = (text: string) =>
  /^([a-z][\w+.-]*:(\/\/|:)|[\w.-]+@[\w.-]+[:/]|(github|gitlab)\.com[:/]|bitbucket\.org\/)|\?(ref|version)=/i.test(
    text,
  );

/** Patches and plugins' settings may be written in place of a path. */
export const looksInline = (text: string) => /\n|: |^\s*\{/.test(text);
