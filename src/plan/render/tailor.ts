import type { KubeObject } from '../../api/object.ts';
import type { Sourced } from '../../api/repository.ts';
import {
  type ClusterValues,
  MissingValue,
  placeholdersIn,
  substituted,
  substitutes,
  valueOfVariable,
} from '../../api/substitution.ts';
import { NONE, remembered } from '../../lib/collections.ts';
import type { ClusterSet } from '../fleet/cluster-info.ts';
import type { Chain, OverrideRule } from './overrides.ts';

/** What a copy is made from, once its cluster's own values are in. */
export type Tailored = { readonly object: KubeObject; readonly rules: readonly OverrideRule[] } | Untailored;

export interface Untailored {
  readonly held: string;
  /** Someone has to mend it. Otherwise it passes by itself. */
  readonly isError: boolean;
}

const NOT_RENDERED: Untailored = {
  held: "Its chart has yet to be rendered for this cluster's version and APIs.",
  isError: false,
};

const variablesOfRules = remembered(({ rules }: Chain) =>
  rules.flatMap(({ policy, overriders }) => (substitutes(policy) ? placeholdersIn(overriders).variables : NONE)),
);

const renditionFor = ({ object, renditions }: Sourced, { capabilities }: CopySite) =>
  renditions ? renditions[capabilities] : object;

/** A cluster, as rendering sees it. */
export interface CopySite extends ClusterValues {
  readonly capabilities: string;
}

export function siteOf({ byName }: ClusterSet, name: string): CopySite {
  return byName.get(name)?.site ?? { name, labels: {}, capabilities: '' };
}

/** Whether clusters with the same overrides may still get different manifests. */
export const isTailored = (source: Sourced): boolean => source.renditions !== undefined || substitutes(source);

/** Equal for clusters that `tailor` treats alike. */
export function tailoringOf(source: Sourced, chain: Chain, site: CopySite): string {
  const ofRules = variablesOfRules(chain);
  if (ofRules.length === 0 && !isTailored(source)) return '';
  const object = renditionFor(source, site);
  const variables = [...(object && substitutes(source) ? placeholdersIn(object).variables : NONE), ...ofRules];
  return JSON.stringify([source.renditions && site.capabilities, variables.map((one) => valueOfVariable(one, site))]);
}

export function tailor(source: Sourced, { rules }: Chain, site: CopySite): Tailored {
  const object = renditionFor(source, site);
  if (!object) return NOT_RENDERED;
  const forSite = (rule: OverrideRule) =>
    substitutes(rule.policy) ? { ...rule, overriders: substituted(rule.overriders, site) } : rule;
  try {
    const filled = substitutes(source) ? substituted(object, site) : object;
    if (filled.metadata.name === object.metadata.name) return { object: filled, rules: rules.map(forSite) };
    return { held: 'Its name has a placeholder, and a name has to be the same on every cluster.', isError: true };
  } catch (error) {
    if (!(error instanceof MissingValue)) throw error;
    const placeholder = `\${cluster.${error.variable}`;
    const held = `It uses ${placeholder}}, and ${error.message}. Add that, or give a default: ${placeholder}:-text}.`;
    return { held, isError: true };
  }
}
