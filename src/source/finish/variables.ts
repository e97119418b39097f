import type { VariablesReference } from '../../api/build-settings.ts';
import { type EncryptedFile, surrogatesIn } from '../../api/encrypted.ts';
import { type Fault, quoted, textAt } from '../../api/fault.ts';
import { isRecord, sameJson, valueAt } from '../../api/object.ts';
import type { Source } from '../../api/source.ts';
import { isSeparate } from '../../api/tenancy.ts';
import { groupBy, obtain, remembered } from '../../lib/collections.ts';
import type { Reading } from '../collect.ts';
import { isVariableName, VARIABLE_NAME_RULE } from './envsubst.ts';
import { withVariables } from './post-build.ts';

export interface Variables {
  /** Absent when nothing is substituted, as in Flux when there are no variables. */
  readonly values?: ReadonlyMap<string, string>;
  /** The files that each variable from an encrypted object has its value from. */
  readonly encrypted?: ReadonlyMap<string, readonly EncryptedFile[]>;
  /** Paths lead from the source. */
  readonly faults: readonly Fault[];
}

interface Definition {
  readonly source?: Source;
  readonly namespace: string;
  readonly value: unknown;
  readonly encrypted?: readonly EncryptedFile[];
}

type VariableEntry = [name: string, value: string, encrypted?: readonly EncryptedFile[]];

/** Works out each source's variables from the ConfigMaps and Secrets that one read found. */
export class VariableFinder {
  #definitions?: Map<string, Definition[]>;
  readonly #found = new Map<Source, Variables>();
  readonly #underWay = new Set<Source>();

  constructor(private readonly readings: readonly Reading[]) {}

  of(source: Source): Variables {
    return obtain(this.#found, source, () => {
      const { substitute = {}, substituteFrom = [], substituteStrategy } = source.postBuild ?? {};
      const faults: Fault[] = [];
      this.#underWay.add(source);
      const entries = substituteFrom.flatMap((reference, index) =>
        this.#entries(reference, (text) => faults.push({ path: ['postBuild', 'substituteFrom', index], text })),
      );
      this.#underWay.delete(source);
      const all: VariableEntry[] = [...entries, ...Object.entries(substitute)];
      const values = new Map(all.map(([name, value]) => [name, value.replace(/\r?\n/g, '')]));
      const encrypted = new Map(all.map(([name, , files = []]) => [name, files]));
      return values.size > 0 || substituteStrategy === 'Always' ? { values, encrypted, faults } : { faults };
    });
  }

  #entries(reference: VariablesReference, refuse: (why: string) => void): VariableEntry[] {
    const { kind, name, namespace, source, optional } = reference;
    this.#definitions ??= groupBy(definitionsIn(this.readings), ({ value }) => idOf(value));
    const found = (this.#definitions.get(`${kind} ${name}`) ?? []).filter(
      (one) => (!namespace || one.namespace === namespace) && (!source || one.source?.name === source),
    );
    const [entries, ...others] = found.map((one) => entriesOf(this.#asDelivered(one)));
    const subject = `the ${kind} ${quoted(name)}`;
    if (!entries && !optional) {
      const searched = source ?? this.readings.find(({ layout }) => isSeparate(layout.source))?.layout.source?.name;
      const where = searched ? `the source ${searched}` : 'the repository';
      refuse(`names ${subject}, which is not in ${where}. Commit it, or put its values under substitute.`);
    }
    if (others.some((other) => !sameJson(other, entries))) {
      refuse(`names ${subject}, of which there are several. Add source or namespace to say which.`);
    }
    const misnamed = Object.keys(entries ?? {}).find((key) => !isVariableName(key));
    if (misnamed !== undefined) refuse(`names ${subject}, whose key ${quoted(misnamed)} ${VARIABLE_NAME_RULE}`);
    const files = found[0]?.encrypted?.map(asVariables);
    return Object.entries(entries ?? {}).map(([key, value]) => [key, value, files]);
  }

  /** A source may take variables from what it delivers itself, and then reads that as it was written. */
  #asDelivered({ source, value }: Definition): unknown {
    const variables = source && !this.#underWay.has(source) && this.of(source).values;
    return variables ? withVariables(value, { variables, perCluster: !!source.substitute }).value : value;
  }
}

const asVariables = remembered((file: EncryptedFile): EncryptedFile => ({ ...file, use: 'variables' }));

const idOf = (value: unknown) => `${textAt(value, 'kind')} ${textAt(value, 'metadata', 'name')}`;

function* definitionsIn(readings: readonly Reading[]): Generator<Definition> {
  for (const { layout, results } of readings) {
    for (const { sourced, defaultNamespace } of results.flatMap(({ loaded }) => loaded.candidates)) {
      const { object: value } = sourced;
      if (value.apiVersion !== 'v1' || !['ConfigMap', 'Secret'].includes(value.kind)) continue;
      const namespace = value.metadata.namespace ?? defaultNamespace ?? layout.source?.namespace ?? 'default';
      yield { source: layout.source, namespace, value, encrypted: sourced.encrypted };
    }
  }
}

function entriesOf(object: unknown): Record<string, string> {
  const at = (field: string, decode = (text: string) => text) => {
    const map = valueAt(object, [field]);
    return Object.entries(isRecord(map) ? map : {}).map(([key, value]) => [key, decode(String(value ?? ''))]);
  };
  if (textAt(object, 'kind') !== 'Secret') return Object.fromEntries(at('data'));
  const decode = (text: string) => (surrogatesIn(text)[0] === text ? text : Buffer.from(text, 'base64').toString());
  return Object.fromEntries([...at('data', decode), ...at('stringData')]);
}
