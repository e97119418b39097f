import type { Fault } from '../../api/fault.ts';
import { digest } from '../../api/object.ts';
import type { Problem } from '../../api/problem.ts';
import { remembered } from '../../lib/collections.ts';
import type { RecentCache } from '../cache.ts';
import type { NamedContents, Reading } from '../collect.ts';
import type { ConfigFile } from '../config.ts';
import type { SizeBudget } from '../limits.ts';
import { ParsedContents } from '../manifest.ts';
import { reshaped } from './reshape.ts';
import { VariableFinder } from './variables.ts';

let lastSerial = 0;
const serialOf = remembered<ParsedContents, number>(() => ++lastSerial);

/**
 * Does what each source asks for after its build: `postBuild`, `omit` and `commonMetadata`. It is a step of its own
 * because variables may come from another source, and so that sources which differ only here share one build.
 */
export async function finish(
  readings: readonly Reading[],
  settings: ConfigFile,
  cache: RecentCache<ParsedContents>,
  budget: SizeBudget,
): Promise<Reading[]> {
  const finder = new VariableFinder(readings);
  const finished: Reading[] = [];
  for (const reading of readings) {
    const { source } = reading.layout;
    if (!source) {
      finished.push(await withHookNames(reading, settings, cache, budget));
      continue;
    }
    const problemAt = ({ path, text }: Fault) =>
      settings.problemAt({ path: ['sources', settings.config.sources?.indexOf(source) ?? 0, ...path], text });
    const { values, encrypted, faults } = finder.of(source);
    if (faults.length > 0) {
      // With a variable missing, every object would have a complaint of its own.
      const problems = [...faults.map(problemAt), ...reading.results.flatMap(({ loaded }) => loaded.lastingProblems)];
      const isTransient = reading.results.some(({ loaded }) => loaded.transient);
      finished.push({
        ...reading,
        results: [{ name: source.name, loaded: ParsedContents.failed(problems, isTransient) }],
      });
      continue;
    }
    const { omit, commonMetadata, substitute, namespace } = source;
    const versions = [...(encrypted?.values() ?? [])].flat().map(({ version }) => version);
    const recipe = digest(
      JSON.stringify([values && [...values], versions, omit, commonMetadata, substitute, namespace]),
      40,
    );
    const results: NamedContents[] = [];
    for (const { name, loaded } of reading.results) {
      if (!values && !omit && !commonMetadata && loaded.rejected.length === 0) results.push({ name, loaded });
      else {
        const meter = budget.meter();
        const make = () => reshaped(loaded, source, { values, encrypted }, meter);
        const result = await cache.obtain(name, `${serialOf(loaded)} ${recipe}`, make);
        meter(result.size);
        results.push({ name, loaded: result });
      }
    }
    const blame = (result: NamedContents) => (source.kustomize ? blamingSettings(result, problemAt) : result);
    finished.push({ ...reading, results: results.map(blame) });
  }
  return finished;
}

/** The root has no settings, but its hooks need names too: under `syncWaves`, and in a chart with `hooks: true`. */
async function withHookNames(
  reading: Reading,
  { config }: ConfigFile,
  cache: RecentCache<ParsedContents>,
  budget: SizeBudget,
): Promise<Reading> {
  const results: NamedContents[] = [];
  for (const { name, loaded } of reading.results) {
    const mayHaveHooks = loaded.rejected.some(({ origin }) => config.syncWaves || origin.release);
    const make = () => reshaped(loaded, {}, {}, budget.meter());
    results.push({ name, loaded: mayHaveHooks ? await cache.obtain(name, `${serialOf(loaded)} root`, make) : loaded });
  }
  return { ...reading, results };
}

/** When kustomize refuses a build, the cause may be in berth.yaml, and the kustomization may be no file at all. */
function blamingSettings(result: NamedContents, problemAt: (fault: Fault) => Problem): NamedContents {
  const { name, loaded } = result;
  const isRefusal = ({ file, message }: Problem) => file === name && message.startsWith('kustomize cannot build');
  if (!loaded.problems.some(isRefusal)) return result;
  const problems = loaded.problems.map((problem) =>
    isRefusal(problem)
      ? problemAt({ path: ['kustomize'], text: problem.message.replace(/^.*?:/, `does not build with ${name}:`) })
      : problem,
  );
  return { name, loaded: ParsedContents.failed(problems, loaded.transient) };
}
