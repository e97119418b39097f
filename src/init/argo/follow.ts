import mergePatch from 'json-merge-patch';
import type { ClusterAffinity } from '../../api/common.ts';
import { textAt } from '../../api/fault.ts';
import { canonicalJson, digest, sameJson, valueAt } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import { MAX_SOURCES } from '../../source/limits.ts';
import { listAt, mapAt } from '../fields.ts';
import { type Inventory, isOfKind } from '../inventory.ts';
import { NotCarried, type ProposedSource, reasonOf } from '../proposal.ts';
import { destinationOf } from './destinations.ts';
import { ANY_CLUSTER, generate, kindOfGenerator } from './generators.ts';
import { sourcesOfApplication } from './origin.ts';
import { converted } from './source.ts';
import { applicationsFrom } from './templates.ts';

export const isApplication = (value: unknown) => isOfKind(value, 'argoproj.io', 'Application', 'ApplicationSet');

export interface DeclaredApplication extends Pick<Sourced, 'file' | 'encrypted'> {
  readonly object: unknown;
}

/** An Application, as written or as an ApplicationSet makes it. */
interface Instance {
  readonly application: unknown;
  readonly subject: string;
  readonly file?: string;
  /** The same for no cluster in particular. If that builds alike, one source serves all that `affinity` selects. */
  readonly general?: { readonly affinity: ClusterAffinity; readonly application: unknown };
}

/** Follows Applications, and those that they deliver in turn. */
export class ApplicationWalk {
  readonly sources: ProposedSource[] = [];
  /** Each Application that gave a source, with the fields of its sources that have no equal. */
  readonly carried: { application: unknown; subject: string; lost: string[] }[] = [];
  readonly failures: { subject: string; reason: string }[] = [];
  readonly #seen = new Set<string>();

  constructor(private readonly inventory: Inventory) {}

  /** `home` is the cluster that the Applications themselves are on. */
  async follow(declared: readonly DeclaredApplication[], home: string): Promise<this> {
    for (const { object, file, encrypted } of declared) {
      const subject = `${textAt(object, 'kind')} ${textAt(object, 'metadata', 'name')}`;
      const key = canonicalJson([home, subject, mapAt(object, 'spec')]);
      if (this.#seen.has(key)) continue;
      this.#seen.add(key);
      if (this.#seen.size > 2 * MAX_SOURCES)
        throw new Error(`There are more Applications than the limit of ${MAX_SOURCES} sources.`);
      if (encrypted || valueAt(object, ['sops'])) {
        this.failures.push({ subject, reason: 'It has encrypted values, which berth.yaml must not hold.' });
        continue;
      }
      const instances =
        textAt(object, 'kind') === 'Application'
          ? [{ application: object, subject }]
          : await this.#expand(object, subject, home);
      for (const instance of instances) await this.#convert({ ...instance, file }, home);
    }
    return this;
  }

  async #attempt(subject: string, work: () => Promise<void>): Promise<void> {
    await work().catch((error) => this.failures.push({ subject, reason: reasonOf(error) }));
  }

  async #expand(set: unknown, subject: string, home: string): Promise<Instance[]> {
    const spec = mapAt(set, 'spec');
    const instances: Instance[] = [];
    for (const generator of listAt(spec, 'generators')) {
      await this.#attempt(subject, async () => {
        const generated = await generate(generator, {
          inventory: this.inventory,
          home,
          isGoTemplate: !!spec.goTemplate,
        });
        if (generated.length === 0) throw new NotCarried(`Its ${kindOfGenerator(generator)} generator gives nothing.`);
        const template = mergePatch.apply(
          structuredClone(mapAt(spec, 'template')),
          mapAt(generator, kindOfGenerator(generator), 'template'),
        );
        const sets = generated.flatMap(({ parameters, general }) => [parameters, general?.parameters ?? parameters]);
        const made = await applicationsFrom(spec, template, sets);
        for (const [index, { general }] of generated.entries()) {
          const [{ application, isWhole } = {}, twin] = [made[2 * index], made[2 * index + 1]?.application];
          const instance = {
            application,
            subject: `Application ${textAt(application, 'metadata', 'name')} of ${subject}`,
          };
          if (isWhole)
            instances.push({ ...instance, general: general && { affinity: general.affinity, application: twin } });
          else
            this.failures.push({
              subject: instance.subject,
              reason: 'Its template names a parameter that has no value here.',
            });
        }
      });
    }
    const lost = ['strategy', 'syncPolicy'].filter((field) => spec[field]);
    if (instances.length > 0) this.carried.push({ application: undefined, subject, lost });
    return instances;
  }

  async #convert({ application, subject, file, general }: Instance, home: string): Promise<void> {
    const { inventory } = this;
    const name = textAt(application, 'metadata', 'name');
    const all = sourcesOfApplication(application);
    if (all.length === 0) this.failures.push({ subject, reason: 'It has no source.' });
    // Of two sources with the same object Argo CD takes the later, and the first to be proposed keeps an object.
    for (const [index, source] of [...all.entries()].reverse()) {
      if (valueAt(source, ['ref']) && !textAt(source, 'path') && !textAt(source, 'chart')) continue;
      await this.#attempt(subject, async () => {
        const { settings, lost } = await converted(inventory, application, source);
        const cluster = destinationOf(inventory.clusters, application, home).name;
        const twin = general?.application;
        const followsCluster = JSON.stringify(mapAt(twin, 'spec', 'destination'), ['name', 'server']).includes(
          ANY_CLUSTER,
        );
        const generalSettings =
          followsCluster &&
          (await converted(inventory, twin, sourcesOfApplication(twin)[index]).then((one) => one.settings, reasonOf));
        const affinity = sameJson(generalSettings, settings) ? general?.affinity : undefined;
        const id = digest(`${this.sources.length} ${home} ${subject} ${file}`);
        const trial = await inventory.try(id, settings);
        const base = (affinity && textAt(twin, 'metadata', 'name').replaceAll(ANY_CLUSTER, '')) || name;
        const names = [base, `${base}-${textAt(source, 'chart') || textAt(source, 'path')}`];
        this.sources.push({ id, names, subject, file, clusters: [cluster], affinity, settings, trial });
        this.carried.push({ application, subject, lost });
        await this.follow(
          trial.objects.filter(({ object }) => isApplication(object)),
          cluster,
        );
      });
    }
  }
}
