import path, { posix } from 'node:path';
import { each, textAt } from '../../api/fault.ts';
import { isRecord, valueAt } from '../../api/object.ts';
import { errorIn } from '../../api/problem.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import { toYaml } from '../../api/yaml.ts';
import { itemsOf } from '../documents.ts';
import { type Files, joined } from '../files.ts';
import type { Meter } from '../limits.ts';
import { type Origin, ParsedContents } from '../manifest.ts';
import { hideValues, runsOnInstall, schemaFlags, UNSTABLE } from './helm.ts';
import { helmChartsField, helmComplaint, helmFlags, stageCharts } from './inflation.ts';
import { type Build, type BuildContext, type Input, keyOfInputs, type Staging } from './inputs.ts';
import type { Kustomization } from './kustomization.ts';
import { referencesAt } from './references.ts';
import { runTool, ToolMissing, writeInto } from './tool.ts';

const ORIGIN = 'config.kubernetes.io/origin';
const ENABLE_EXEC = '--enable-exec';
const NEEDS_KUSTOMIZE =
  'kustomize is not on PATH, and kubectl cannot run plugins in its place. ' +
  'Install it: https://kubectl.docs.kubernetes.io/installation/kustomize/';

/** The build of a kustomization. `parts` is itself and all that it includes. */
export function kustomizeBuild({ files, options }: BuildContext, root: Kustomization, parts: Kustomization[]): Build {
  const inputs = new Map<string, Input>();
  for (const [at, input] of parts.flatMap((part) => [...part.inputs])) {
    if (inputs.get(at)?.form !== 'bytes') inputs.set(at, input);
  }
  const charts = parts.flatMap((part) => part.charts);
  const reachesOut = parts.some((part) => part.reachesOut);
  const runsPlugins = parts.some((part) => part.runsPlugins);
  const asked = Array.isArray(root.value.buildMetadata) ? root.value.buildMetadata : [];
  const keepOrigin = asked.includes('originAnnotations');
  // An empty kustomization stays an error, which one more field would hide.
  const traced = keepOrigin || !hasContent(root.value) ? {} : { buildMetadata: [...asked, 'originAnnotations'] };
  const plugins = runsPlugins ? ['--enable-alpha-plugins', ENABLE_EXEC] : [];

  const run: Build['run'] = async (staging, scratch, meter) => {
    const top = path.join(scratch, 'repository');
    const unavailable = await stageCharts(charts, staging);
    if (unavailable.length > 0) return ParsedContents.failed(unavailable, true);
    const helm = charts.length > 0 ? await helmFlags(scratch, schemaFlags(options, staging)) : [];
    for (const part of parts) {
      const value = { ...part.value, ...helmChartsField(part.charts, staging), ...(part === root && traced) };
      staging.contents.set(part.path, toYaml(value));
    }
    await writeInto(top, staging.contents, runsPlugins ? 0o700 : 0o600);
    const args = [path.join(top, root.folder), '--load-restrictor=LoadRestrictionsNone', ...plugins, ...helm];
    const { ok, stdout, stderr } = await runKustomize(args, scratch);
    if (ok) {
      const locate = (value: unknown) => originOf(value, files, root, staging, keepOrigin);
      const loaded = await loadOutput(stdout, root.name, meter, locate, charts.length > 0);
      if (charts.length > 0 && !staging.capabilities && (await runKustomize(args, scratch)).stdout !== stdout) {
        loaded.report('warning', { file: root.name }, [], `has a chart that ${UNSTABLE}`);
      }
      return loaded;
    }
    for (const { entry } of charts) hideValues(staging, entry.valuesInline);
    hideSecrets(staging, parts);
    const complaint = stderr.replace(/^(# Warning|.*\bwarning:).*\n/gim, '').replace(/^error: /i, '');
    const { said, helmCrashed } = helmComplaint(complaint);
    const message = `kustomize cannot build this: ${staging.retell(said, top)}`;
    return ParsedContents.failed([errorIn(root.name, message)], reachesOut || runsPlugins || helmCrashed);
  };
  const chartKeys = (part: Kustomization) => part.charts.map(({ entry, files }) => [entry, files.remoteKey]);
  const settings = [root.name, parts.map((part) => [part.path, part.value, chartKeys(part)])];
  return { name: root.name, inputs, run, cacheKey: reachesOut ? undefined : keyOfInputs(settings, inputs) };
}

function runKustomize(args: string[], scratch: string) {
  return runTool('kustomize', ['build', ...args], scratch).catch((error) => {
    if (!(error instanceof ToolMissing)) throw error;
    // kubectl has no such flag, and without it a build passes over its exec functions in silence.
    if (args.includes(ENABLE_EXEC)) throw new ToolMissing(NEEDS_KUSTOMIZE);
    return runTool('kubectl', ['kustomize', ...args], scratch);
  });
}

const hasContent = (value: object) => Object.keys(value).some((key) => key !== 'apiVersion' && key !== 'kind');

async function loadOutput(
  output: string,
  name: string,
  meter: Meter,
  originOf: (value: unknown) => Origin,
  hasCharts: boolean,
) {
  const loaded = new ParsedContents(meter);
  loaded.bytes = output.length;
  for await (const { value } of loaded.documentsIn(output, { file: name }, 'In what kustomize built: ')) {
    // kustomize passes every hook on, and one that is meant for uninstalling would run at once.
    if (hasCharts && runsOnInstall(value) === false) loaded.skipped.push({ file: name, reason: 'a Helm hook' });
    else loaded.add(value, originOf(value));
  }
  return loaded;
}

/** Takes kustomize's note of where an object came from off the object, and finds the document there. */
function originOf(value: unknown, files: Files, root: Kustomization, staging: Staging, keepNote: boolean): Origin {
  const metadata = valueAt(value, ['metadata']);
  const annotations = valueAt(metadata, ['annotations']);
  if (!isRecord(metadata) || !isRecord(annotations) || typeof annotations[ORIGIN] !== 'string')
    return { file: root.name };
  const [note] = itemsOf(annotations[ORIGIN]);
  if (!keepNote) delete annotations[ORIGIN];
  if (Object.keys(annotations).length === 0) delete metadata.annotations;
  const source = posix.normalize(joined(root.folder, textAt(note, 'value', 'path')));
  const items = staging.items.get(source);
  if (!items) return { file: root.name };
  const nameOf = (object: unknown) => textAt(object, 'metadata', 'name');
  const ofKind = items.filter((item) => valueAt(item.value, ['kind']) === valueAt(value, ['kind']));
  const written =
    ofKind.find((item) => nameOf(item.value) === nameOf(value)) ??
    ofKind.find((item) => nameOf(value).includes(nameOf(item.value)));
  return { file: files.name(source), position: written?.position, builtBy: root.name };
}

function hideSecrets(staging: Staging, parts: Kustomization[]): void {
  const documents = [...staging.items.values()].flat().map(({ value }) => value);
  for (const { value } of parts) {
    for (const { text } of referencesAt(value, 'secretGenerator.*.literals.*')) {
      staging.hide([text, text.slice(text.indexOf('=') + 1)]);
    }
    for (const { text } of referencesAt(value, 'patches.*.patch', 'patchesStrategicMerge.*', 'generators.*')) {
      for (const item of itemsOf(text)) if (!(item instanceof YamlError)) documents.push(item.value);
    }
  }
  for (const document of documents) {
    if (textAt(document, 'kind').startsWith('Secret')) {
      for (const field of ['data', 'stringData', 'literals']) staging.hide(valueAt(document, [field]));
    }
    // A JSON patch does not say what it is for.
    if (Array.isArray(document)) staging.hide(each(document, '*.value').map(([value]) => value));
  }
}
