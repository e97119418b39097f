import { createPrivateKey } from 'node:crypto';
import fs from 'node:fs/promises';
import { z } from 'zod';
import type { Redactor } from '../lib/redact.ts';
import { ForgeClient } from './client.ts';
import { githubHeaders, repositoryUrl } from './github.ts';
import type { ForgeAddress } from './types.ts';

export interface GitHubApp {
  /** Its App ID or its client ID. */
  readonly id: string;
  /** Read again for each renewal, so that the key may be rotated. */
  readonly keyFile: string;
  /** Learns each token. */
  readonly redactor: Redactor;
  readonly signal?: AbortSignal;
}

/** GitHub's tokens last an hour. With this much left, the next one is asked for in the background. */
const RENEW_MS = 15 * 60_000;
/** With this much left it is waited for, since a preview goes on using the token that it started with. */
const SPENT_MS = 5 * 60_000;

const RIGHTS = "Check the App's ID and key, this machine's clock, and that the App is installed on the repository.";

const installation = z.object({ id: z.int() });
const issued = z.object({ token: z.string().min(1), expires_at: z.iso.datetime({ offset: true }) });

/** Tokens of a GitHub App that are good for one repository alone. The ID and the key are checked at once. */
export async function installationTokens(app: GitHubApp, address: ForgeAddress): Promise<() => Promise<string>> {
  await signedToken(app);
  const client = new ForgeClient(githubHeaders, RIGHTS, { token: () => signedToken(app), signal: app.signal });
  let held: { token: string; expiresAt: number } | undefined;
  let renewing: Promise<string> | undefined;
  const leftMs = () => (held?.expiresAt ?? 0) - Date.now();

  async function renew(): Promise<string> {
    // An App that is installed again gets another installation.
    const { id } = await client.read(`${repositoryUrl(address)}/installation`, installation);
    const scope = { repositories: address.project.split('/').slice(-1) };
    const url = `${address.api}/app/installations/${id}/access_tokens`;
    const { token, expires_at } = await client.read(url, issued, scope);
    app.redactor.learn(token);
    held = { token, expiresAt: Date.parse(expires_at) };
    return token;
  }

  return async () => {
    if (held && leftMs() > RENEW_MS) return held.token;
    renewing ??= renew().finally(() => {
      renewing = undefined;
    });
    const next = renewing.catch((error) => {
      if (held && leftMs() > 0) return held.token;
      throw error;
    });
    if (!held || leftMs() <= SPENT_MS) return next;
    next.catch(() => {});
    return held.token;
  };
}

/** The JWT by which the App proves who it is. */
async function signedToken({ id, keyFile }: GitHubApp): Promise<string> {
  if (!/^(\d{1,15}|Iv[\w.]+)$/.test(id)) throw new Error("A GitHub App's ID is a number, or a client ID such as Iv23…");
  const privateKey = await readKey(keyFile);
  const { default: sign } = await import('universal-github-app-jwt');
  return (await sign({ id: Number(id) || id, privateKey })).token;
}

async function readKey(file: string): Promise<string> {
  const pem = await fs.readFile(file).catch(({ code }: NodeJS.ErrnoException) => {
    // The key itself may have been given in place of its file's name.
    throw new Error(`The GitHub App's key file cannot be read (${code}).`);
  });
  try {
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType === 'rsa') return key.export({ type: 'pkcs8', format: 'pem' }).toString();
  } catch {
    // OpenSSL's own words name no cause that a user could act on.
  }
  throw new Error(`${file} is not an RSA private key in PEM with no passphrase, as GitHub makes for an App.`);
}
