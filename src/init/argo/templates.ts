import path from 'node:path';
import mergePatch from 'json-merge-patch';
import { textAt } from '../../api/fault.ts';
import { isRecord, valueAt } from '../../api/object.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { parseYaml, toYaml } from '../../api/yaml.ts';
import { runTool, withScratch, writeInto } from '../../source/build/tool.ts';
import { NotCarried } from '../proposal.ts';

export type TemplateParameters = Record<string, unknown>;

const NO_VALUE = '<no value>';
/** Helm has every function of Argo CD's but `normalize` and `slugify`. */
const NORMALIZE =
  '{{ define "normalize" }}{{ regexReplaceAll "[^-a-z0-9.]" (lower .) "-" | trunc 253 | trimAll "-." }}{{ end }}';

export const normalized = (name: string) =>
  name
    .toLowerCase()
    .replace(/[^-a-z0-9.]/g, '-')
    .replace(/^[-.]+|[-.]+$/g, '');

/** Fills in every string of a template, once for each set of parameters, in the style that the ApplicationSet uses. */
export async function rendered<T>(
  template: T,
  sets: readonly TemplateParameters[],
  isGoTemplate: boolean,
): Promise<T[]> {
  const texts = new Set<string>();
  mapStrings(template, (text) => texts.add(text) && text);
  const list = [...texts];
  const results =
    isGoTemplate && list.length > 0 && sets.length > 0
      ? await byHelm(list, sets)
      : sets.map((set) => byName(list, set));
  return results.map((result) => mapStrings(template, (text) => result[list.indexOf(text)] ?? text) as T);
}

/** An ApplicationSet's template with its `templatePatch`, for each set of parameters. */
export async function applicationsFrom(spec: unknown, template: unknown, sets: readonly TemplateParameters[]) {
  const both = { template, patch: textAt(spec, 'templatePatch') };
  return (await rendered(both, sets, !!valueAt(spec, ['goTemplate']))).map(({ template, patch }) => {
    try {
      const application = mergePatch.apply(template, parseYaml(patch) ?? {});
      // A Helm chart's own templates may stand in its values, so braces count only where they cannot.
      const needed = JSON.stringify(application, (key, value) =>
        key === 'values' || key === 'valuesObject' ? undefined : value,
      );
      return { application, isWhole: !needed.includes('{{') && !JSON.stringify(application).includes(NO_VALUE) };
    } catch (error) {
      if (error instanceof YamlError) throw new NotCarried(`Its templatePatch gives no valid YAML. ${error.reason}`);
      throw error;
    }
  });
}

function mapStrings(value: unknown, replace: (text: string) => string): unknown {
  if (typeof value === 'string') return value.includes('{{') ? replace(value) : value;
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, replace));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map((entry) => mapStrings(entry, replace) as [string, unknown]));
}

function byName(texts: readonly string[], parameters: TemplateParameters): string[] {
  const flat = new Map(flattened(parameters, ''));
  return texts.map((text) => text.replace(/\{\{([^{}]*)\}\}/g, (whole, name) => flat.get(name.trim()) ?? whole));
}

/** The older style has dotted names, and calls `path.path` and `path.segments` otherwise. */
function flattened(value: unknown, name: string): [string, string][] {
  if (typeof value !== 'object' || value === null) {
    const older = name.replace(/(^|\.)path\.path$/, '$1path').replace(/(^|\.)path\.segments\.(\d+)$/, '$1path[$2]');
    return [[older, String(value)]];
  }
  return Object.entries(value).flatMap(([key, item]) => flattened(item, name ? `${name}.${key}` : key));
}

/** Helm runs Go templates with the library of functions that Argo CD uses, and with no way out of its folder. */
async function byHelm(texts: readonly string[], sets: readonly TemplateParameters[]): Promise<string[][]> {
  const withNormalize = (text: string) =>
    text.replace(/\{\{[^{}]*\}\}/g, (action) => action.replace(/(?<=[{(|\s])normalize\b/g, 'include "normalize"'));
  const definitions = texts.map((text, index) => `{{ define "t${index}" }}${withNormalize(text)}{{ end }}`);
  const calls = texts.map((_, index) => `(include "t${index}" .)`).join(' ');
  const run = async (scratch: string) => {
    await writeInto(scratch, [
      ['Chart.yaml', toYaml({ apiVersion: 'v2', name: 'template', version: '1.0.0' })],
      ['values.yaml', toYaml({ sets })],
      ['templates/_texts.tpl', [NORMALIZE, ...definitions].join('\n')],
      ['templates/results.yaml', `results:\n{{- range .Values.sets }}\n- {{ list ${calls} | toJson }}\n{{- end }}\n`],
    ]);
    const { ok, stdout, stderr } = await runTool('helm', ['template', path.resolve(scratch)], scratch);
    if (!ok) {
      const [, why = 'Helm refuses it.'] = /^Error: (?:.*\.tpl:[\d:]+\)?:? )?(.*)/m.exec(stderr) ?? [];
      throw new NotCarried(`Its template cannot be filled in: ${why}`);
    }
    return valueAt(parseYaml(stdout), ['results']) as string[][];
  };
  return withScratch(run);
}
