import { leavesOf, mapLeaves } from '../../api/encrypted.ts';
import { folded } from '../build/references.ts';

type Metadata = Readonly<Record<string, unknown>>;

const AZURE_VAULT = /^https:\/\/[a-z0-9-]+\.(vault|managedhsm)\.(azure\.net|azure\.cn|usgovcloudapi\.net)(:443)?\/?$/i;
const AWS_KEY = /^arn:aws[\w-]*:kms:[a-z0-9-]+:\d+:(key|alias)\/[\w/-]+$/;

/** The kinds of key whose server a file names itself. sops would send the operator's credentials there. */
const ADDRESSED = [
  {
    kind: 'hc_vault',
    field: 'vault_address',
    allows: isOperatorsVault,
    why: 'Its Vault key was not tried, since neither VAULT_ADDR nor SOPS_HC_VAULT_ALLOWLIST names that address.',
  },
  {
    kind: 'azure_kv',
    field: 'vault_url',
    allows: (url: string) => AZURE_VAULT.test(url),
    why: "Its Azure key was not tried, since the address is not one of Azure Key Vault's.",
  },
  {
    kind: 'kms',
    field: 'arn',
    allows: (arn: string) => AWS_KEY.test(arn),
    why: 'Its AWS key was not tried, since the ARN is not that of a KMS key.',
  },
];

function isOperatorsVault(address: string): boolean {
  const { VAULT_ADDR = '', SOPS_HC_VAULT_ALLOWLIST = '' } = process.env;
  const withSlash = (url: string) => url.trim().replace(/\/?$/, '/');
  const allowed = [VAULT_ADDR, ...SOPS_HC_VAULT_ALLOWLIST.split(',')].filter((url) => url.includes('://'));
  return SOPS_HC_VAULT_ALLOWLIST === 'all' || allowed.some((url) => withSlash(address).startsWith(withSlash(url)));
}

/** A file's metadata without the keys that lie at an address which the operator has not chosen, and why each went. */
export function trustedMetadata(metadata: Metadata): { metadata: Metadata; refusals: string[] } {
  // dotenv and INI files spell a path as one name, and sops reads names in any letter case.
  const stepsOf = (path: readonly unknown[]) => folded(path.join('__map_')).split(/__(?:map|list)_/);
  const leaves = [...leavesOf(metadata)].map(([leaf, path]) => ({ leaf, steps: stepsOf(path) }));
  const refused = ADDRESSED.filter(({ kind, field, allows }) =>
    leaves.some(({ leaf, steps }) => steps.includes(kind) && steps.includes(field) && !allows(String(leaf))),
  );
  const isRefused = (path: readonly unknown[]) => refused.some(({ kind }) => stepsOf(path).includes(kind));
  const kept = mapLeaves(metadata, (leaf, path) => (isRefused(path) ? undefined : leaf));
  // An emptied key would still be tried.
  const dropEmptied = (name: string, value: unknown) => (isRefused([name]) ? undefined : value);
  return { metadata: JSON.parse(JSON.stringify(kept, dropEmptied)), refusals: refused.map(({ why }) => why) };
}
