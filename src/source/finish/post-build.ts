import { optsOutOfPostBuild } from '../../api/build-settings.ts';
import { type Fault, textAt } from '../../api/fault.ts';
import { isRecord } from '../../api/object.ts';
import { SUBSTITUTE_ANNOTATION } from '../../api/substitution.ts';
import { YamlError } from '../../api/yaml/limits.ts';
import type { Path } from '../../api/yaml/syntax.ts';
import { parseYaml } from '../../api/yaml.ts';
import { BadSubstitution, envsubst } from './envsubst.ts';

/** The strings that Flux prints in quotes or as a block. */
const QUOTED =
  /^[ #,[\]{}&*!|>'"%@`]|^(?:[-?]( |$)|---|\.\.\.)|:( |$)| (#|$)|[\p{Cc}\u2028\u2029\u{10000}-\u{10ffff}]/u;
const NOT_YAML = 'is not valid YAML once its variables are filled in. Put their values in a second pair of quotes.';

export interface Substitution {
  readonly variables: ReadonlyMap<string, string>;
  /** Whether the whole source has the cluster's values filled in later. */
  readonly perCluster: boolean;
  /** Hears how long each new text is. */
  readonly spend?: (bytes: number) => void;
}

export interface Substituted {
  /** The document itself if nothing in it changed. */
  readonly value: unknown;
  readonly faults: Fault[];
  /** The variables that were read. */
  readonly used: Set<string>;
  /** Those that had no value and no default, each with a field that asked for it. */
  readonly unset: Map<string, Path>;
}

/**
 * Flux prints an object, replaces text and reads it again, so what stood without quotes may become a number, a
 * boolean or a list. This does the same to one string at a time, so a value never reaches beyond its own field.
 */
export function withVariables(document: unknown, { variables, perCluster, spend }: Substitution): Substituted {
  const result = { value: document, faults: [] as Fault[], used: new Set<string>(), unset: new Map<string, Path>() };
  const marked = (part: string, key: string) => textAt(document, 'metadata', part, key);
  if (optsOutOfPostBuild(document)) return result;
  const keepsEscapes = (marked('annotations', SUBSTITUTE_ANNOTATION) || String(perCluster)) === 'true';

  const fill = (text: string, path: Path, isKey = false): unknown => {
    if (!text.includes('$')) return text;
    const onUse = (name: string, hasDefault: boolean) => {
      if (variables.has(name)) result.used.add(name);
      else if (!hasDefault && !result.unset.has(name)) result.unset.set(name, path);
    };
    try {
      const filled = envsubst(text, { variables, keepsEscapes, onUse });
      if (filled === text) return text;
      spend?.(filled.length);
      if (isKey || QUOTED.test(text)) return filled;
      return Object.values(parseYaml(`${typeof path.at(-1) === 'number' ? '-' : 'value:'} ${filled}`) as object)[0];
    } catch (error) {
      if (!(error instanceof BadSubstitution || error instanceof YamlError)) throw error;
      result.faults.push({ path, text: error instanceof YamlError ? NOT_YAML : error.message });
      return text;
    }
  };
  const visit = (value: unknown, path: Path): unknown => {
    if (typeof value === 'string') return fill(value, path);
    if (Array.isArray(value)) {
      const items = value.map((item, index) => visit(item, [...path, index]));
      return items.every((item, index) => item === value[index]) ? value : items;
    }
    if (!isRecord(value)) return value;
    const before = Object.entries(value);
    const after = before.map(([key, item]) => [fill(key, [...path, key], true), visit(item, [...path, key])]);
    const isSame = before.every(([key, item], index) => key === after[index]?.[0] && item === after[index]?.[1]);
    return isSame ? value : Object.fromEntries(after);
  };
  return { ...result, value: visit(document, []) };
}
