import type { Config, HealthExpressions } from '../../api/config.ts';
import { canonicalJson, type TypeMeta } from '../../api/object.ts';
import { typeOf } from '../../api/workloads.ts';
import { BEHIND, failed, HEALTHY, type HealthRule, progressing, statusAt } from './verdict.ts';

/** The rule that berth.yaml gives a kind. It is the same function for as long as its expressions are the same. */
export type OwnRuleOf = (kind: TypeMeta) => HealthRule | undefined;

/** In the order in which Flux asks. */
const OUTCOMES = [
  ['inProgress', progressing()],
  ['failed', failed('health.failed')],
  ['current', HEALTHY],
] as const;

async function ruleFrom(expressions: HealthExpressions): Promise<HealthRule> {
  const { compilePredicate, variablesOf } = await import('../../lib/cel/predicate.ts');
  const questions = OUTCOMES.flatMap(([name, verdict]) => {
    const text = expressions[name];
    return text ? { name, verdict, holds: compilePredicate(text) } : [];
  });
  return (object) => {
    const [observed, { generation }] = [statusAt(object, 'observedGeneration'), object.metadata];
    if (Number.isInteger(observed) && generation !== undefined && observed !== generation) return BEHIND;
    const variables = variablesOf(object);
    for (const { name, verdict, holds } of questions) {
      try {
        if (holds(variables)) return verdict;
      } catch (error) {
        return progressing(`health.${name} ${(error as Error).message}`);
      }
    }
    return progressing();
  };
}

/** Follows `kinds[].health` from commit to commit. */
export class OwnRules {
  #compiled = new Map<string, HealthRule>();

  async of({ kinds }: Config): Promise<OwnRuleOf> {
    const compiled = new Map<string, HealthRule>();
    const rules: (TypeMeta & { rule: HealthRule })[] = [];
    for (const { apiVersion, kind, health } of kinds) {
      if (!health) continue;
      const id = canonicalJson(health);
      const rule = compiled.get(id) ?? this.#compiled.get(id) ?? (await ruleFrom(health));
      compiled.set(id, rule);
      rules.push({ apiVersion, kind, rule });
    }
    this.#compiled = compiled;
    return (asked) => {
      // As in Flux, a rule holds for every version of its kind.
      const ofKind = rules.filter((entry) => typeOf(entry) === typeOf(asked));
      return (ofKind.find(({ apiVersion }) => apiVersion === asked.apiVersion) ?? ofKind[0])?.rule;
    };
  }
}
