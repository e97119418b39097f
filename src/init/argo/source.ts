import { posix } from 'node:path';
import mergePatch from 'json-merge-patch';
import type { KustomizeSettings } from '../../api/build-settings.ts';
import type { ListedChart } from '../../api/chart.ts';
import { textAt } from '../../api/fault.ts';
import { valueAt } from '../../api/object.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { parseYaml } from '../../api/yaml.ts';
import { below, joined } from '../../source/files.ts';
import { outsideDirectory } from '../../source/folder-settings.ts';
import { KUSTOMIZATION_NAMES, MANIFEST_NAME } from '../../source/scan.ts';
import { isSet, listAt, mapAt, otherFields, setFields } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import { patternFor } from '../omit.ts';
import { NotCarried, type SourceSettings } from '../proposal.ts';

const KNOWN_FIELDS = {
  kustomize: `namespace namePrefix nameSuffix components ignoreMissingComponents patches images replicas commonLabels
    labelWithoutSelector labelIncludeTemplates forceCommonLabels commonAnnotations commonAnnotationsEnvsubst
    forceCommonAnnotations`,
  helm: `releaseName namespace valueFiles ignoreMissingValueFiles values valuesObject parameters fileParameters skipCrds
    skipSchemaValidation skipTests kubeVersion apiVersions`,
  directory: 'recurse include exclude',
};

export function checkRepository({ identity, toCheck }: Inventory, url: string, revision: string, hasFolder: boolean) {
  if (!identity.isThis(url, hasFolder, toCheck)) throw new NotCarried(`It reads another repository, ${url}.`);
  if (!identity.isThisBranch(revision)) {
    throw new NotCarried(`It reads ${url} at ${revision}, and Berth reads one branch of one repository.`);
  }
}

export const sourcesOf = (application: unknown): unknown[] =>
  isSet(listAt(application, 'spec', 'sources'))
    ? listAt(application, 'spec', 'sources')
    : listAt(application, 'spec', 'source');

/** Turns one of an Application's sources into the settings of one of Berth's. */
export class SourceConverter {
  /** Its fields that have no equal, such as `helm.version`. */
  readonly lost: string[] = [];
  #folder = '';

  constructor(
    private readonly inventory: Inventory,
    private readonly application: unknown,
    private source: unknown,
  ) {}

  async convert(): Promise<SourceSettings> {
    const { inventory } = this;
    const [url, path, revision] = ['repoURL', 'path', 'targetRevision'].map((field) => textAt(this.source, field)) as [
      string,
      string,
      string,
    ];
    const namespace = textAt(this.application, 'spec', 'destination', 'namespace') || undefined;
    const chart = textAt(this.source, 'chart');
    if (chart) {
      const remote = { repo: url.includes('://') ? url : `oci://${url}`, chart, version: revision || undefined };
      return { namespace, charts: [await this.#chart(remote)] };
    }
    checkRepository(inventory, url, revision, /[^./]/.test(path) && (await inventory.has('', posix.join('.', path))));
    const folder = await inventory.folderAt(path);
    this.#folder = folder;
    // Argo CD's image updater, among others, writes its changes into these.
    for (const name of ['.argocd-source.yaml', `.argocd-source-${textAt(this.application, 'metadata', 'name')}.yaml`]) {
      const [overrides] = await inventory.documents(joined(folder, name));
      if (overrides) this.source = mergePatch.apply(structuredClone(this.source), overrides);
    }
    const has = (field: string) => !!valueAt(this.source, [field]);
    if (has('plugin')) throw new NotCarried('It is built by a plugin, and Berth runs no code from a repository.');
    const isKustomize =
      has('kustomize') || (!has('helm') && !has('directory') && (await inventory.has(folder, ...KUSTOMIZATION_NAMES)));
    if (isKustomize) return { path: inventory.shown(folder), namespace, kustomize: await this.#kustomize() };
    if (has('helm') || (!has('directory') && (await inventory.has(folder, 'Chart.yaml')))) {
      return { namespace, charts: [await this.#chart({ path: inventory.shown(folder) })] };
    }
    return { path: inventory.shown(folder), namespace, ...(await this.#directory()) };
  }

  #fieldsOf(tool: keyof typeof KNOWN_FIELDS): Record<string, unknown> {
    const fields = mapAt(this.source, tool);
    this.lost.push(...otherFields(fields, KNOWN_FIELDS[tool]).map((field) => `${tool}.${field}`));
    return fields;
  }

  /** Argo CD's build environment. Any other name is empty there too. */
  readonly #expanded = (text: unknown): string => {
    const known = new Map([
      ['$', '$'],
      ['ARGOCD_APP_NAME', textAt(this.application, 'metadata', 'name')],
      ['ARGOCD_APP_NAMESPACE', textAt(this.application, 'spec', 'destination', 'namespace')],
      ['ARGOCD_APP_PROJECT_NAME', textAt(this.application, 'spec', 'project')],
      ['ARGOCD_APP_SOURCE_PATH', textAt(this.source, 'path')],
      ['ARGOCD_APP_SOURCE_REPO_URL', textAt(this.source, 'repoURL')],
      ['ARGOCD_APP_SOURCE_TARGET_REVISION', textAt(this.source, 'targetRevision')],
    ]);
    return String(text ?? '').replace(/\$(?:\{(\w+)\}|(\w+|\$))/g, (_, braced, bare) => {
      const name = braced ?? bare;
      if (!known.has(name) && /^(ARGOCD|KUBE)_/.test(name))
        throw new NotCarried(`It uses $${name}, which has no fixed value.`);
      return known.get(name) ?? '';
    });
  };

  async #kustomize(): Promise<KustomizeSettings> {
    const fields = this.#fieldsOf('kustomize');
    const expandedMap = (field: string) =>
      Object.fromEntries(Object.entries(mapAt(fields, field)).map(([key, value]) => [key, this.#expanded(value)]));
    const pairs = expandedMap('commonLabels');
    const documents = await Promise.all(
      KUSTOMIZATION_NAMES.map((name) => this.inventory.documents(joined(this.#folder, name))),
    );
    const ownImages = listAt(documents.flat()[0], 'images');
    const settings = setFields<KustomizeSettings>({
      namespace: fields.namespace,
      namePrefix: fields.namePrefix,
      nameSuffix: fields.nameSuffix,
      components: await this.inventory.components(this.#folder, fields),
      patches: fields.patches,
      images: listAt(fields, 'images').map((image) => imageFrom(this.#expanded(image), ownImages)),
      replicas: listAt(fields, 'replicas').map((one) => ({ ...mapAt(one), count: Number(mapAt(one).count) })),
      commonLabels: !fields.labelWithoutSelector && pairs,
      labels: fields.labelWithoutSelector &&
        isSet(pairs) && [setFields({ pairs, includeTemplates: fields.labelIncludeTemplates })],
      commonAnnotations: fields.commonAnnotationsEnvsubst ? expandedMap('commonAnnotations') : fields.commonAnnotations,
    });
    return settings ?? {};
  }

  async #chart(location: ListedChart): Promise<ListedChart> {
    const fields = this.#fieldsOf('helm');
    const valuesFiles: string[] = [];
    for (const file of listAt(fields, 'valueFiles')) {
      const path = await this.#fileAt(textAt(file), location);
      if (!fields.ignoreMissingValueFiles || (await this.inventory.has('', path)))
        valuesFiles.push(this.inventory.shown(path));
    }
    const fileParameters = [];
    for (const one of listAt(fields, 'fileParameters')) {
      fileParameters.push({
        name: textAt(one, 'name'),
        path: this.inventory.shown(await this.#fileAt(textAt(one, 'path'), location)),
      });
    }
    const chart = setFields<ListedChart>({
      ...location,
      release: fields.releaseName || textAt(this.application, 'metadata', 'name'),
      namespace: fields.namespace,
      valuesFiles,
      values: fields.valuesObject ?? valuesFrom(textAt(fields, 'values')),
      parameters: listAt(fields, 'parameters').map((one) => ({
        ...mapAt(one),
        value: this.#expanded(mapAt(one).value),
      })),
      fileParameters,
      skipCrds: fields.skipCrds,
      skipSchemaValidation: fields.skipSchemaValidation,
      kubeVersion: fields.kubeVersion,
      apiVersions: fields.apiVersions,
      hooks: true,
    });
    return chart ?? location;
  }

  /** From the chart's folder, from the repository's root, or from another of the Application's sources. */
  async #fileAt(reference: string, location: ListedChart): Promise<string> {
    const [, name, rest = ''] = /^\$([^/]+)\/(.*)$/.exec(reference) ?? [];
    const other = name && sourcesOf(this.application).find((one) => textAt(one, 'ref') === name);
    const text = this.#expanded(other ? rest : reference);
    if (/:\/\/|[*?]/.test(text))
      throw new NotCarried(`Its file ${text} is a URL or a pattern, and no file of the repository.`);
    if (!other && location.repo) throw new NotCarried(`Its file ${text} lies inside a remote chart.`);
    const path = posix.join(other || text.startsWith('/') ? '.' : this.#folder, text);
    if (other)
      checkRepository(
        this.inventory,
        textAt(other, 'repoURL'),
        textAt(other, 'targetRevision'),
        await this.inventory.has('', path),
      );
    return path;
  }

  async #directory(): Promise<SourceSettings> {
    const { recurse, include, exclude } = this.#fieldsOf('directory');
    const directory = setFields<NonNullable<SourceSettings['directory']>>({ recurse, include, exclude }) ?? {};
    const isPassedOver = outsideDirectory({ directory });
    const ignore: string[] = [];
    for (const { path } of this.inventory.files.under(this.#folder)) {
      const name = below(this.#folder, path);
      if (isPassedOver(name)) continue;
      if (name.endsWith('.jsonnet')) throw new NotCarried('It is written in Jsonnet, which Berth does not build.');
      if (MANIFEST_NAME.test(name) && (await this.inventory.text(path)).includes('+argocd:skip-file-rendering'))
        ignore.push(patternFor(name));
    }
    return { directory, ...(ignore.length > 0 && { ignore }) };
  }
}

function valuesFrom(text: string): unknown {
  try {
    return parseYaml(text);
  } catch (error) {
    if (error instanceof YamlError) throw new NotCarried(`Its helm.values are not valid YAML. ${error.reason}`);
    throw error;
  }
}

/** As `kustomize edit set image` reads it. That replaces the folder's own entry whole, but for the parts given as `*`. */
function imageFrom(text: string, ownImages: readonly unknown[]) {
  const [, from, to = '', tag, digest] = /^(?:([^=]*)=)?(.*?)(?::([^:/@]+))?(?:@(.*))?$/s.exec(text) ?? [];
  const name = from ?? to;
  const own = mapAt(ownImages.find((image) => textAt(image, 'name') === name));
  const part = (field: string, given: string | undefined) =>
    given === '*' ? own[field] : (given ?? (own[field] ? '' : undefined));
  return { name, newName: part('newName', from && to), newTag: part('newTag', tag), digest: part('digest', digest) };
}
