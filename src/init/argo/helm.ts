import { posix } from 'node:path';
import type { ListedChart } from '../../api/chart.ts';
import { textAt } from '../../api/fault.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { parseYaml } from '../../api/yaml.ts';
import { listAt, mapAt, setFields } from '../fields.ts';
import { NotCarried } from '../proposal.ts';
import { type ApplicationSource, checkRepository, expanded, sourcesOfApplication } from './origin.ts';

export async function listedChart(origin: ApplicationSource, location: ListedChart): Promise<ListedChart> {
  const { inventory, application } = origin;
  const fields = mapAt(origin.source, 'helm');
  const valuesFiles: string[] = [];
  for (const [index, file] of listAt(fields, 'valueFiles').entries()) {
    // Helm starts from the chart's own in any case.
    if (index === 0 && file === 'values.yaml') continue;
    const path = await fileAt(origin, textAt(file), location);
    if (!fields.ignoreMissingValueFiles || (await inventory.has('', path))) valuesFiles.push(inventory.shown(path));
  }
  const fileParameters = [];
  for (const one of listAt(fields, 'fileParameters')) {
    fileParameters.push({
      name: textAt(one, 'name'),
      path: inventory.shown(await fileAt(origin, textAt(one, 'path'), location)),
    });
  }
  const chart = setFields<ListedChart>({
    ...location,
    release: fields.releaseName || textAt(application, 'metadata', 'name'),
    namespace: fields.namespace,
    valuesFiles,
    values: fields.valuesObject ?? valuesFrom(textAt(fields, 'values')),
    parameters: listAt(fields, 'parameters').map((one) => ({
      ...mapAt(one),
      value: expanded(origin, mapAt(one).value),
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
async function fileAt(origin: ApplicationSource, reference: string, location: ListedChart): Promise<string> {
  const { inventory, application, folder } = origin;
  const [, name, rest = ''] = /^\$([^/]+)\/(.*)$/.exec(reference) ?? [];
  const other = name && sourcesOfApplication(application).find((one) => textAt(one, 'ref') === name);
  const text = expanded(origin, other ? rest : reference);
  if (/:\/\/|[*?]/.test(text))
    throw new NotCarried(`Its file ${text} is a URL or a pattern, and no file of the repository.`);
  if (!other && location.repo) throw new NotCarried(`Its file ${text} lies inside a remote chart.`);
  const path = posix.join(other || text.startsWith('/') ? '.' : folder, text);
  if (other)
    checkRepository(
      inventory,
      textAt(other, 'repoURL'),
      textAt(other, 'targetRevision'),
      await inventory.has('', path),
    );
  return path;
}

function valuesFrom(text: string): unknown {
  try {
    return parseYaml(text);
  } catch (error) {
    if (error instanceof YamlError) throw new NotCarried(`Its helm.values are not valid YAML. ${error.reason}`);
    throw error;
  }
}
