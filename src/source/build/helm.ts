import path from 'node:path';
import { isRecord, valueAt } from '../../api/object.ts';
import { errorIn, type Problem } from '../../api/problem.ts';
import { toYaml } from '../../api/yaml.ts';
import { headingOf } from '../check/object.ts';
import type { Meter } from '../limits.ts';
import { Contents, type Origin } from '../manifest.ts';
import type { Chart } from './chart.ts';
import { type Build, type BuildContext, keyOfInputs, type Staging } from './inputs.ts';
import { runTool, writeInto } from './tool.ts';

const INLINE_VALUES = 'values-inline.yaml';
const STANDARD_SCHEMA = /^https?:\/\/json-schema\.org\/(draft-0[467]\/|draft\/(2019-09|2020-12)\/)?schema#?$/;
const UNSTABLE =
  'renders differently each time, as randAlphaNum, genCA and now do. Its objects would change at every restart. ' +
  'Set those values in a values file.';

export function helmBuild({ options }: BuildContext, chart: Chart): Build {
  const { listed, name, release, location, valuesFiles, inputs } = chart;
  const run: Build['run'] = async (staging, scratch, meter) => {
    await writeInto(scratch, [...staging.contents, [INLINE_VALUES, toYaml(listed.values ?? {})]]);
    const args = [
      'template',
      '--include-crds',
      '--skip-tests',
      `--namespace=${listed.namespace ?? 'default'}`,
      ...[...valuesFiles, INLINE_VALUES].map((file) => `--values=${path.resolve(scratch, file)}`),
      ...(listed.kubeVersion ? [`--kube-version=${listed.kubeVersion}`] : []),
      ...(listed.apiVersions ?? []).map((version) => `--api-versions=${version}`),
      ...(!options.allowRemoteBases && schemasMayReachOut(staging) ? ['--skip-schema-validation'] : []),
      ...['--', release, path.resolve(scratch, location)],
    ];
    const result = await runTool('helm', args, scratch);
    if (!result.ok) return Contents.failed([failureOf(result.stderr, scratch, chart, staging)]);
    const loaded = await loadOutput(result.stdout, chart, meter);
    const again = await runTool('helm', args, scratch);
    if (again.stdout !== result.stdout) loaded.report('warning', { file: name }, [], UNSTABLE);
    return loaded;
  };
  const reachesOut = [location, ...valuesFiles].some((file) => path.isAbsolute(file));
  return { name, inputs, run, cacheKey: reachesOut ? undefined : keyOfInputs([name, release, listed], inputs) };
}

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

async function loadOutput(output: string, chart: Chart, meter: Meter): Promise<Contents> {
  const loaded = new Contents(meter);
  loaded.bytes = output.length;
  for (const part of output.split(/^---\n(?=# Source: )/m)) {
    const file = chart.fileOf(/^# Source: (.*)/.exec(part)?.[1] ?? '');
    const origin: Origin = { file, builtBy: `the release ${chart.release}` };
    for await (const item of loaded.documentsIn(part, origin, 'In what Helm rendered: ')) {
      if (takeHook(item.value, origin, chart, loaded)) {
        const was = loaded.add(item.value, origin, chart.listed.namespace);
        if (was === 'other') loaded.report('error', origin, [], 'This renders a document with no apiVersion and kind.');
      }
    }
  }
  return loaded;
}

/** Whether a document is delivered. Berth has no install or upgrade to run a hook before or after. */
function takeHook(value: unknown, origin: Origin, { listed }: Chart, loaded: Contents): boolean {
  const annotations = valueAt(value, ['metadata', 'annotations']);
  const hook = isRecord(annotations) ? annotations['helm.sh/hook'] : undefined;
  if (typeof hook !== 'string') return true;
  const onInstall = /install|upgrade/.test(hook);
  if (onInstall && listed.hooks) return true;
  if (onInstall && listed.hooks === undefined) {
    const advice = 'Set hooks: true on the chart in berth.yaml to deliver it, or hooks: false to silence this.';
    loaded.report('warning', origin, [], `${headingOf(value)}left out, because it is a Helm hook. ${advice}`);
  } else loaded.skipped.push({ file: origin.file, reason: 'a Helm hook' });
  return false;
}

function failureOf(stderr: string, scratch: string, chart: Chart, staging: Staging): Problem {
  // Which values end up in a Secret is not known until the chart renders.
  staging.hide(chart.listed.values);
  for (const [file, items] of staging.items)
    if (/values[^/]*$/.test(file)) staging.hide(items.map(({ value }) => value));
  const [, template, line] = /([^\s"(]+\/templates\/[^\s:")]+)(?::(\d+))?/.exec(stderr) ?? [];
  const file = template ? chart.fileOf(template) : chart.name;
  const complaint = stderr.replace(/^[\s\S]*?^Error: /m, '').replace(/\s*Use --debug flag[\s\S]*/, '');
  const advice = /missing in charts\/ directory/.test(stderr) ? '. Commit the dependencies in its charts folder.' : '';
  const message = `Helm cannot render the release ${chart.release}: ${staging.retell(complaint, scratch)}${advice}`;
  return errorIn(file, message, line && file !== chart.name ? Number(line) : undefined);
}
