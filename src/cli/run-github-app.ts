import { addressOf } from '../forge/forge.ts';
import { installationTokens } from '../forge/github-app.ts';
import { parseLocation } from '../git/location.ts';
import type { Redactor } from '../lib/redact.ts';
import type { SecretSource } from '../preview/types.ts';
import type { RunFlags } from './run.ts';

type AppFlags = Pick<RunFlags, 'repo' | 'deployRepo' | 'forge' | 'forgeUrl' | 'githubAppId' | 'githubAppKeyFile'>;

/** The GitHub App's tokens: for `--repo` and its forge, and for the deploy branch if that is on the same GitHub. */
export async function appTokensOf(
  { repo, deployRepo, forge = 'github', forgeUrl, githubAppId: id, githubAppKeyFile: keyFile }: AppFlags,
  redactor: Redactor,
  signal?: AbortSignal,
): Promise<{ main: SecretSource; deploy?: SecretSource } | undefined> {
  if (!id && !keyFile) return undefined;
  if (!id || !keyFile) throw new Error('--github-app-id and --github-app-key-file go together.');
  if (forge !== 'github') throw new Error(`A GitHub App is of no use with --forge ${forge}.`);
  const app = { id, keyFile, redactor, signal };
  const [source, deploy] = [parseLocation(repo), parseLocation(deployRepo ?? repo)];
  const address = addressOf(source, forge, forgeUrl);
  const main = await installationTokens(app, address);
  if (deploy.kind !== 'http') return { main };
  const { api, project } = addressOf(deploy, forge);
  if (api !== address.api && api !== addressOf(source, forge).api) return { main };
  return { main, deploy: project === address.project ? main : await installationTokens(app, { ...address, project }) };
}
