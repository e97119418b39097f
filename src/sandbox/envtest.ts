import { createHash } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import { extract } from 'tar';
import { parse } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../api/problem.ts';

const OFFICIAL_INDEX = 'https://raw.githubusercontent.com/kubernetes-sigs/controller-tools/HEAD/envtest-releases.yaml';
const INDEX_TIMEOUT_MS = 20_000;
const ARCHIVE_TIMEOUT_MS = 600_000;

export const ENVTEST_TOOLS: readonly string[] = ['etcd', 'kube-apiserver', 'kubectl'];

const archiveSchema = z.object({ hash: z.string(), selfLink: z.string() });
const indexSchema = z.object({ releases: z.record(z.string(), z.record(z.string(), archiveSchema)) });

/** Unpacks the newest envtest release of a Kubernetes minor version into a folder, once its SHA-512 is right. */
export async function downloadEnvtest(minorVersion: string, folder: string): Promise<void> {
  const { hash, selfLink } = await findArchive(minorVersion);
  const archive = path.join(folder, 'envtest.tar.gz');
  const { body } = await download(selfLink, ARCHIVE_TIMEOUT_MS);
  await pipeline(body as AsyncIterable<Uint8Array>, fs.createWriteStream(archive));
  const digest = createHash('sha512');
  await pipeline(fs.createReadStream(archive), digest);
  if (digest.digest('hex') !== hash) throw new Error(`${selfLink} does not match its published SHA-512.`);
  // The programs are in controller-tools/envtest/.
  await extract({ file: archive, cwd: folder, strip: 2, preserveOwner: false });
}

async function findArchive(minorVersion: string): Promise<z.infer<typeof archiveSchema>> {
  const url = process.env.BERTH_ENVTEST_INDEX || OFFICIAL_INDEX;
  const index = indexSchema.safeParse(parse(await (await download(url, INDEX_TIMEOUT_MS)).text()));
  if (!index.success) throw new Error(`${url} is not a list of envtest releases.`);
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const archive = Object.entries(index.data.releases)
    .filter(([version]) => version.startsWith(`v${minorVersion}.`) && !version.includes('-'))
    .sort(([a], [b]) => b.localeCompare(a, 'en', { numeric: true }))
    .map(([version, archives]) => archives[`envtest-${version}-${platform}.tar.gz`])
    .find(Boolean);
  if (!archive) throw new Error(`${url} lists no release of Kubernetes ${minorVersion} for ${platform}.`);
  return archive;
}

async function download(url: string, timeoutMs: number): Promise<Response> {
  const response = await fetch(url, { signal: AbortSignal.timeout(timeoutMs) }).catch((error: Error) => {
    throw new Error(`Could not reach ${url}: ${messageOf(error.cause ?? error)}`);
  });
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return response;
}
