import path from 'node:path';
import { valueAt } from '../../api/object.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { toYaml } from '../../api/yaml.ts';
import { headingOf } from '../check/object.ts';
import type { Meter } from '../limits.ts';
import { type Origin, ParsedContents } from '../manifest.ts';
import type { ReaderOptions } from '../options.ts';
import { ASKS_ALL, asksOf, seenBy, unlessGiven } from './asks.ts';
import type { Chart } from './chart.ts';
import { type Build, type BuildContext, keyOfInputs, type Staging } from './inputs.ts';
import { runTool, writeInto } from './tool.ts';

const INLINE_VALUES = 'values-inline.yaml';
const STANDARD_SCHEMA = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;
export const UNSTABLE =
  'renders differently each time, as randAlphaNum, genCA and now do. Its objects would change at every restart. ' +
  'Set those values in a values file.';

export function helmBuild({ options }: BuildContext, chart: Chart): Build {
  const { listed, name, release, location, valuesFiles, inputs } = chart;
  const reachesOut = [location, ...valuesFiles, ...chart.fileParameters.map(({ file }) => file)].some(path.isAbsolute);
  const run: Build['run'] = async (staging, scratch, meter) => {
    const unavailable = await chart.fetchInto(staging);
    if (unavailable.length > 0) return ParsedContents.failed(unavailable, true);
    staging.contents.set(INLINE_VALUES, toYaml(listed.values ?? {}));
    await writeInto(scratch, staging.contents);
    if (!staging.capabilities)
      staging.asks = unlessGiven(reachesOut ? ASKS_ALL : await asksOf(staging.contents), listed);
    const { kubeVersion, apiVersions } = seenBy(listed, staging.capabilities);
    const args = [
      'template',
      ...(listed.skipCrds ? [] : ['--include-crds']),
      '--skip-tests',
      `--namespace=${listed.namespace ?? 'default'}`,
      ...[...valuesFiles, INLINE_VALUES].map((file) => `--values=${path.resolve(scratch, file)}`),
      ...parameterFlags(chart),
      ...(kubeVersion ? [`--kube-version=${kubeVersion}`] : []),
      ...(apiVersions ?? []).map((version) => `--api-versions=${version}`),
      ...(listed.skipSchemaValidation ? ['--skip-schema-validation'] : schemaFlags(options, staging)),
      ...['--', release, path.resolve(scratch, location)],
    ];
    const result = await runTool('helm', args, scratch);
    if (!result.ok) return ParsedContents.failed([failureOf(result.stderr, scratch, chart, staging)]);
    const loaded = await loadOutput(result.stdout, chart, meter);
    if (!staging.capabilities && (await runTool('helm', args, scratch)).stdout !== result.stdout) {
      loaded.report('warning', { file: name }, [], UNSTABLE);
    }
    return loaded;
  };
  const settings = [name, release, listed, chart.remoteKey];
  return { name, inputs, run, cacheKey: reachesOut ? undefined : keyOfInputs(settings, inputs) };
}

/** As in Argo CD, a comma is part of the value, unless that is a list in braces. */
function parameterFlags({ listed, fileParameters }: Chart): string[] {
  const escaped = (value: string) => (/^\{.*\}$/s.test(value) ? value : value.replace(/(?<!\\),/g, '\\,'));
  return [
    ...(listed.parameters ?? []).map(
      (one) => `--set${one.forceString ? '-string' : ''}=${one.name}=${escaped(one.value)}`,
    ),
    ...fileParameters.map(({ name, file }) => `--set-file=${name}=${escaped(file)}`),
  ];
}

export const schemaFlags = ({ allowRemoteBases }: ReaderOptions, staging: Staging) =>
  !allowRemoteBases && schemasMayReachOut(staging) ? ['--skip-schema-validation'] : [];

/** Helm follows a values schema's references to any URL or file. An archive may hide such a schema. */
function schemasMayReachOut({ contents }: Staging): boolean {
  return [...contents].some(([file, content]) => {
    if (!file.endsWith('/values.schema.json')) return file.endsWith('.tgz');
    let reaches = false;
    try {
      JSON.parse(Buffer.from(content).toString(), (key, value) => {
        if (typeof value !== 'string') return value;
        reaches ||= key === '$schema' ? !STANDARD_SCHEMA.test(value) : /^\$\w*ref$/i.test(key) && value[0] !== '#';
        return value;
      });
    } catch {
      return true;
    }
    return reaches;
  });
}

async function loadOutput(output: string, chart: Chart, meter: Meter): Promise<ParsedContents> {
  const loaded = new ParsedContents(meter);
  loaded.bytes = output.length;
  const release = chart.listed.hooks ? `${chart.listed.namespace ?? 'default'}/${chart.release}` : undefined;
  for (const part of output.split(/^---\n(?=# Source: )/m)) {
    const file = chart.fileOf(/^# Source: (.*)/.exec(part)?.[1] ?? '');
    const origin: Origin = { file, builtBy: `the release ${chart.release}`, release };
    for await (const item of loaded.documentsIn(part, origin, 'In what Helm rendered: ')) {
      if (takeHook(item.value, origin, chart, loaded)) {
        const was = loaded.add(item.value, origin, chart.listed.namespace);
        if (was === 'other') loaded.report('error', origin, [], 'This renders a document with no apiVersion and kind.');
      }
    }
  }
  return loaded;
}

/** Whether a document is a hook that Helm runs when it installs or upgrades. Undefined for what is no hook. */
export function runsOnInstall(value: unknown): boolean | undefined {
  const hook = valueAt(value, ['metadata', 'annotations', 'helm.sh/hook']);
  return typeof hook === 'string' ? /install|upgrade/.test(hook) : undefined;
}

/** Whether a document is delivered. A hook is only under `hooks: true`, and only one for installing or upgrading. */
function takeHook(value: unknown, origin: Origin, { listed }: Chart, loaded: ParsedContents): boolean {
  const onInstall = runsOnInstall(value);
  if (onInstall === undefined) return true;
  if (onInstall && listed.hooks) return true;
  if (onInstall && listed.hooks === undefined) {
    const advice = 'Set hooks: true on the chart in berth.yaml to deliver it, or hooks: false to silence this.';
    loaded.report('warning', origin, [], `${headingOf(value)}left out, because it is a Helm hook. ${advice}`);
  } else loaded.skipped.push({ file: origin.file, reason: 'a Helm hook' });
  return false;
}

/** Which values end up in a Secret is not known until the chart renders. */
export function hideValues(staging: Staging, inline: unknown): void {
  staging.hide(inline);
  for (const [file, items] of staging.items)
    if (/values[^/]*$/i.test(file)) staging.hide(items.map(({ value }) => value));
}

function failureOf(stderr: string, scratch: string, chart: Chart, staging: Staging): Problem {
  hideValues(staging, [chart.listed.values, chart.listed.parameters?.map(({ value }) => value)]);
  const [, template, line] = /([^\s"(]+\/templates\/[^\s:")]+)(?::(\d+))?/.exec(stderr) ?? [];
  const file = template ? chart.fileOf(template) : chart.name;
  const complaint = stderr.replace(/^[\s\S]*?^Error: /m, '').replace(/\s*Use --debug flag[\s\S]*/, '');
  const lacksCharts = !chart.listed.repo && /missing in charts\/ directory/.test(stderr);
  const advice = lacksCharts ? '. Commit the dependencies in its charts folder, or give each a repository.' : '';
  const message = `Helm cannot render the release ${chart.release}: ${staging.retell(complaint, scratch)}${advice}`;
  return errorIn(file, message, line && file !== chart.name ? Number(line) : undefined);
}
