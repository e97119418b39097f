import { posix } from 'node:path';
import mergePatch from 'json-merge-patch';
import { textAt } from '../../api/fault.ts';
import { valueAt } from '../../api/object.ts';
import { below, joined } from '../../source/files.ts';
import { outsideDirectory } from '../../source/folder-settings.ts';
import { KUSTOMIZATION_NAMES, MANIFEST_NAME } from '../../source/scan.ts';
import { isSet, mapAt, otherFields, setFields } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { patternFor } from '../omit.ts';
import { NotCarried, type SourceSettings } from '../proposal.ts';
import { listedChart } from './helm.ts';
import { kustomizeSettings } from './kustomize.ts';
import { type ApplicationSource, checkRepository } from './origin.ts';

const KNOWN_FIELDS = {
  kustomize: `namespace namePrefix nameSuffix components ignoreMissingComponents patches images replicas commonLabels
    labelWithoutSelector labelIncludeTemplates forceCommonLabels commonAnnotations commonAnnotationsEnvsubst
    forceCommonAnnotations`,
  helm: `releaseName namespace valueFiles ignoreMissingValueFiles values valuesObject parameters fileParameters skipCrds
    skipSchemaValidation skipTests kubeVersion apiVersions`,
  directory: 'recurse include exclude',
};

/** One of an Application's sources as one of Berth's, and its fields that have no equal, such as `helm.version`. */
export async function converted(inventory: Inventory, application: unknown, source: unknown) {
  const origin = await located({ inventory, application, source, folder: '' });
  const lost = Object.entries(KNOWN_FIELDS).flatMap(([tool, known]) =>
    otherFields(mapAt(origin.source, tool), known).map((field) => `${tool}.${field}`),
  );
  return { settings: await settingsOf(origin), lost };
}

async function located(origin: ApplicationSource): Promise<ApplicationSource> {
  const { inventory, application } = origin;
  let { source } = origin;
  if (textAt(source, 'chart')) return origin;
  const path = textAt(source, 'path');
  const hasFolder = /[^./]/.test(path) && (await inventory.has('', posix.join('.', path)));
  checkRepository(inventory, textAt(source, 'repoURL'), textAt(source, 'targetRevision'), hasFolder);
  const folder = await inventory.folderAt(path);
  // Argo CD's image updater, among others, writes its changes into these.
  for (const name of ['.argocd-source.yaml', `.argocd-source-${textAt(application, 'metadata', 'name')}.yaml`]) {
    const [overrides] = await inventory.documents(joined(folder, name));
    if (overrides) source = mergePatch.apply(structuredClone(source), overrides);
  }
  return { ...origin, source, folder };
}

async function settingsOf(origin: ApplicationSource): Promise<SourceSettings> {
  const { inventory, application, source, folder } = origin;
  const namespace = textAt(application, 'spec', 'destination', 'namespace') || undefined;
  const [url, chart] = [textAt(source, 'repoURL'), textAt(source, 'chart')];
  if (chart) {
    const remote = {
      repo: url.includes('://') ? url : `oci://${url}`,
      chart,
      version: textAt(source, 'targetRevision'),
    };
    return { namespace, charts: [await listedChart(origin, remote)] };
  }
  const [tool, path] = [await toolOf(origin), inventory.shown(folder)];
  if (tool === 'kustomize') return { path, namespace, kustomize: await kustomizeSettings(origin) };
  if (tool === 'helm') return { namespace, charts: [await listedChart(origin, { path })] };
  return { path, namespace, ...(await directorySettings(origin)) };
}

/** The one that the source has settings for, or else the one that its folder is for. */
async function toolOf({ inventory, source, folder }: ApplicationSource): Promise<string> {
  if (valueAt(source, ['plugin']))
    throw new NotCarried('It is built by a plugin, and Berth runs no code from a repository.');
  const named = Object.keys(KNOWN_FIELDS).find((tool) => Object.values(mapAt(source, tool)).some(isSet));
  if (named) return named;
  if (await inventory.has(folder, ...KUSTOMIZATION_NAMES)) return 'kustomize';
  return (await inventory.has(folder, 'Chart.yaml')) ? 'helm' : 'directory';
}

async function directorySettings({ inventory, source, folder }: ApplicationSource): Promise<SourceSettings> {
  const { recurse, include, exclude } = mapAt(source, 'directory');
  const directory = setFields<NonNullable<SourceSettings['directory']>>({ recurse, include, exclude }) ?? {};
  const isPassedOver = outsideDirectory({ directory });
  const ignore: string[] = [];
  for (const { path } of inventory.files.under(folder)) {
    const name = below(folder, path);
    if (isPassedOver(name)) continue;
    if (name.endsWith('.jsonnet')) throw new NotCarried('It is written in Jsonnet, which Berth does not build.');
    if (MANIFEST_NAME.test(name) && (await inventory.text(path)).includes('+argocd:skip-file-rendering'))
      ignore.push(patternFor(name));
  }
  return { directory, ...(ignore.length > 0 && { ignore }) };
}
