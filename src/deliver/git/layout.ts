import { digest, groupOf, type KubeObject, type ResourceRef } from '../../api/object.ts';
import { toYaml, toYamlDocuments } from '../../api/yaml.ts';
import { remembered } from '../../lib/collections.ts';

const LONGEST_STEP = 200;
const OBJECT_FILE = /^[^/]+\/[^/]+\/[^/]+\.yaml$/;
const GENERATOR_FILE = /^[^/]+\/secret\/[^/]+\.yaml\.d\/(kustomization\.yaml|\d+\.env)$/;
const FOLDER_FILE = /^((kustomization|namespaces|empty)\.yaml|\.sourceignore)$/;
/** The steps of a path that Flux leaves out by default. Its others start with a dot, which none of Berth's does. */
const FLUX_IGNORES =
  /\.(jpe?g|gif|png|wmv|flv|tar\.gz|zip)(\/|$)|\/(cloudbuild\.yaml|(appveyor|codeship-(services|steps))\.yml)(\/|$)/;
export const SOURCE_IGNORE = '.sourceignore';
/** No namespace has an underscore in its name. */
const CLUSTER_SCOPED = '_cluster';
const BUILT_IN_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];
const KUSTOMIZE_VERSION = 'kustomize.config.k8s.io/v1beta1';
const HEADER = '# Written by Berth. Edits here are overwritten.\n';

const FLUX_PRUNE = 'kustomize.toolkit.fluxcd.io/prune';
export const ARGO_OPTIONS = 'argocd.argoproj.io/sync-options';

/** A step of a path that is safe on any file system, and differs for different names. */
function step(name: string): string {
  if (/^[a-z0-9][a-z0-9.-]*$/.test(name) && name.length <= LONGEST_STEP && name !== 'kustomization') return name;
  const words = name.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  return `${words.join('-').slice(0, LONGEST_STEP)}_${digest(name, 8)}`;
}

/** An object's file, within any cluster's folder. */
export const objectFile = remembered(({ apiVersion, kind, namespace, name }: ResourceRef): string => {
  const type = [kind.toLowerCase(), groupOf(apiVersion)].filter(Boolean).join('.');
  return `${namespace ?? CLUSTER_SCOPED}/${step(type)}/${step(name)}.yaml`;
});

export function isObjectFile(file: string): boolean {
  return OBJECT_FILE.test(file);
}

export function pathOf(cluster: string, file: string): string {
  return `clusters/${cluster}/${file}`;
}

/** Undefined for a file that Berth does not write, which stays as it is. */
export function placeOf(path: string): { cluster: string; file: string } | undefined {
  const [, cluster, file = ''] = /^clusters\/([^/]+)\/(.+)$/.exec(path) ?? [];
  return cluster && [OBJECT_FILE, FOLDER_FILE, GENERATOR_FILE].some((form) => form.test(file))
    ? { cluster, file }
    : undefined;
}

/** Argo CD and Flux apply no file without an extension, even when they are pointed at the whole branch. */
export const versionFile = (digest: string): string => `.berth/versions/${digest}`;

export const digestOfFile = (path: string): string | undefined => /^\.berth\/versions\/([\w-]+)$/.exec(path)?.[1];

/** The files beside a Secret's own, counted from 0: a kustomization, and then the dotenv files that it names. */
export const generatorFile = (file: string, index: number): string =>
  `${file}.d/${index === 0 ? 'kustomization.yaml' : `${index}.env`}`;

/** Makes a Secret from encrypted dotenv files, in the order of `generatorFile`. The Secret's own file patches it. */
export function generatorTexts({ metadata: { name, namespace } }: KubeObject, envFiles: readonly string[]): string[] {
  if (envFiles.length === 0) return [];
  const envs = envFiles.map((_, index) => `${index + 1}.env`);
  const secretGenerator = [{ name, namespace, envs, options: { disableNameSuffixHash: true } }];
  return [HEADER + toYaml({ apiVersion: KUSTOMIZE_VERSION, kind: 'Kustomization', secretGenerator }), ...envFiles];
}

/** Tells Argo CD and Flux to leave the object running when its file goes. */
export function neverPruned(object: KubeObject): KubeObject {
  const given = object.metadata.annotations ?? {};
  const options = (given[ARGO_OPTIONS]?.split(',') ?? []).filter((option) => !/^\s*(Prune|Delete)=/.test(option));
  const annotations = {
    ...given,
    [FLUX_PRUNE]: 'disabled',
    [ARGO_OPTIONS]: [...options, 'Prune=false', 'Delete=false'].join(','),
    'argocd.argoproj.io/compare-options': given['argocd.argoproj.io/compare-options'] ?? 'IgnoreExtraneous',
  };
  return { ...object, metadata: { ...object.metadata, annotations } };
}

/** What makes a folder of these object files build: their list, the namespaces they need, and never nothing. */
export function folderFiles(cluster: string, files: readonly string[]): [string, string][] {
  const present = new Set(files);
  const objectFiles = files.filter(isObjectFile).sort();
  const isGenerated = (file: string) => present.has(generatorFile(file, 0));
  const patches = objectFiles.filter(isGenerated);
  const namespaces = [...new Set(objectFiles.map((file) => file.slice(0, file.indexOf('/'))))]
    .filter((name) => name !== CLUSTER_SCOPED && !BUILT_IN_NAMESPACES.includes(name))
    .filter((name) => !present.has(objectFile({ apiVersion: 'v1', kind: 'Namespace', name })))
    .sort()
    .map((name) => {
      const annotations = { 'kustomize.toolkit.fluxcd.io/ssa': 'IfNotPresent' };
      return neverPruned({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, annotations } });
    });
  const extras: [string, string][] = [];
  if (namespaces.length > 0) extras.push(['namespaces.yaml', toYamlDocuments(namespaces)]);
  if (objectFiles.length === 0) {
    const metadata = { name: 'berth-empty', namespace: 'default' };
    const data = { note: `Berth places nothing on ${cluster}. This keeps its folder from being empty.` };
    extras.push(['empty.yaml', toYaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data })]);
  }
  const resources = [
    ...extras.map(([name]) => name),
    ...objectFiles.map((file) => (isGenerated(file) ? `${file}.d` : file)),
  ];
  const kustomization = [
    `apiVersion: ${KUSTOMIZE_VERSION}`,
    'kind: Kustomization',
    'resources:',
    ...resources.map((path) => `  - ${path}`),
    ...(patches.length > 0 ? ['patches:', ...patches.map((path) => `  - path: ${path}`)] : []),
  ];
  extras.push(['kustomization.yaml', `${kustomization.join('\n')}\n`]);
  // Another name would not do for the cluster's own folder, which Flux and Argo CD are pointed at.
  if ([...files, 'kustomization.yaml'].some((file) => FLUX_IGNORES.test(pathOf(cluster, file))))
    extras.push([SOURCE_IGNORE, '!*\n']);
  return extras.map(([name, text]) => [name, HEADER + text]);
}
