import fs from 'node:fs/promises';
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../api/problem.ts';
import { type CiContext, ciContext } from '../forge/ci.ts';
import { addressOf, apiOf, connectForge } from '../forge/forge.ts';
import { FORGE_KINDS, type ForgeAddress } from '../forge/types.ts';
import { runGit } from '../git/command.ts';
import { parseLocation } from '../git/location.ts';
import { compareMerge, previewOf } from '../preview/compare.ts';
import type { MainRepository } from '../preview/compare-source.ts';
import { compareSourceMerge } from '../preview/compare-source.ts';
import { failedPreview } from '../preview/post.ts';
import { postOn } from '../preview/subject.ts';
import type { Preview, PreviewJob } from '../preview/types.ts';
import { withScratch } from '../source/build/tool.ts';
import type { FlagsOf } from './arguments.ts';
import { DEFAULT_STATUS_BRANCH, repeated, Workspace } from './load.ts';
import { addRootOptions, openMainRepository } from './main-repository.ts';
import { tell } from './output.ts';
import { runPreviewJob, runSourcePreviewJob } from './preview-job.ts';
import { CREDENTIALS_OPTION } from './source-access.ts';

const withoutRoot = new Command('preview')
  .description('post what merging would change on a pull request, and set a commit status')
  .argument('[path]', "the fleet's folder: in a clone, or with --repo from the repository's root", '.')
  .option('--pr <number>', "the pull request (default: the CI job's)", parseNumber)
  .option('--repo <url>', 'fetch from here, instead of reading a clone')
  .addOption(new Option('--forge <kind>', 'needed outside CI for your own host').choices(FORGE_KINDS))
  .option('--forge-url <url>', "the forge's address, if Git's does not lead to it")
  .option('--forge-token-file <file>', 'default: BERTH_FORGE_TOKEN, or GITHUB_TOKEN, GITLAB_TOKEN or GITEA_TOKEN in CI')
  .option('--git-username <name>', 'the user that goes with BERTH_GIT_TOKEN, for --repo')
  .option('--status-branch <name>', 'where live state is found', DEFAULT_STATUS_BRANCH)
  .option('--no-live', 'use no live state, even if there is a status branch')
  .option('--plugin <file>', 'load a placement plugin; may be repeated', repeated)
  .option(...CREDENTIALS_OPTION);

export const command = addRootOptions(withoutRoot)
  .option('--dry-run', 'print the comment and post nothing')
  .addHelpText(
    'after',
    `
In a GitHub, GitLab or Gitea CI job, the forge and the pull request come from the job's variables.
Exits 1 when the status fails: on errors, conflicts or newly unschedulable work.

Examples:
  berth preview
  BERTH_FORGE_TOKEN=... berth preview --repo https://github.com/acme/fleet.git --pr 12
  berth preview --root https://github.com/acme/fleet.git --source shop --source-credentials tokens.yaml`,
  );

type PreviewOptions = FlagsOf<typeof command>;
type Pull = Pick<PreviewJob, 'base' | 'head' | 'headRef' | 'folder' | 'commentLimit'>;

/** The source whose repository the pull request is in. */
interface OwnSource {
  readonly name: string;
  readonly main: MainRepository;
}

function parseNumber(text: string): number {
  if (!/^[#!]?[1-9]\d{0,14}$/.test(text)) throw new InvalidArgumentError('Give its number, such as 12.');
  return Number(text.replace(/^[#!]/, ''));
}

command.action(async (given, options) => {
  const ci = ciContext(process.env);
  const subject = options.pr ?? ci?.pull ?? ci?.group;
  if (!subject) throw new Error('No pull request is known. Run this in a CI job for one, or pass --pr.');
  const { plugin, statusBranch, live, sourceCredentials, root, rootBranch, rootPath, source = '' } = options;
  const reading = { statusBranch, live: live && undefined, sourceCredentials };
  const workspace = options.repo ? undefined : await Workspace.open(given, { ...reading, plugin });
  const folder = workspace ? workspace.checkoutFor('Without --repo, berth preview').folder : given;

  const address = await addressFor(options, ci, given);
  // The job's own token goes only to the job's own forge.
  const jobToken = ci?.address.api === address.api ? ci.token : undefined;
  const { forgeTokenFile } = options;
  const forge = connectForge(address, {
    token: async () =>
      forgeTokenFile ? fs.readFile(forgeTokenFile, 'utf8') : process.env.BERTH_FORGE_TOKEN || jobToken,
    onWait: (seconds) => tell(`Waiting ${seconds} s for the forge's rate limit.`),
  });
  const known = !options.pr && ci?.base && ci.head ? { base: ci.base, head: ci.head } : undefined;
  const { base, head, headRef } =
    typeof subject === 'number'
      ? { ...(known ?? (await forge.pullRequest(subject))), headRef: forge.pullRef(subject) }
      : subject;
  const post = async (preview: Preview) => {
    if (options.dryRun) return;
    // A slow or repeated job must not put an old commit's preview over a newer one's.
    const outdated =
      known &&
      workspace &&
      typeof subject === 'number' &&
      (await forge.pullRequest(subject).catch(() => known)).head !== head;
    if (outdated) return tell('The pull request has a newer commit, so nothing is posted.');
    const outcome = await postOn(forge, subject, { folder, url: ci?.jobUrl }, preview);
    tell(`${outcome ? `Comment ${outcome}. ` : ''}Status: ${preview.state}.`);
  };

  const pull = { base, head, headRef, folder, commentLimit: forge.commentLimit };
  const make = async () => {
    const main = root === undefined ? undefined : await openMainRepository(root, { ...reading, rootBranch, rootPath });
    const own = main && { name: source, main };
    return workspace ? fromClone(workspace, pull, own) : fromRemote(options, pull, own);
  };
  const preview = await make().catch(async (error) => {
    await post(failedPreview(head, messageOf(error))).catch((failure) => tell(messageOf(failure)));
    throw error;
  });
  process.stdout.write(preview.markdown);
  await post(preview);
  if (preview.state === 'failure') process.exitCode = 1;
});

async function addressFor(options: PreviewOptions, ci: CiContext | undefined, clone: string): Promise<ForgeAddress> {
  if (ci && !(options.repo && options.pr)) {
    const kind = options.forge ?? ci.address.kind;
    return { ...ci.address, kind, api: options.forgeUrl ? apiOf(kind, options.forgeUrl) : ci.address.api };
  }
  const url = options.repo ?? (await runGit(clone, ['remote', 'get-url', 'origin']));
  return addressOf(parseLocation(url), options.forge, options.forgeUrl);
}

async function fromClone(
  workspace: Workspace,
  { base, head, folder, commentLimit }: Pull,
  own?: OwnSource,
): Promise<Preview> {
  const checkout = workspace.checkoutFor('berth preview');
  const merge = await checkout.mergedTree((await checkout.branchTip(base)) ?? base, head);
  const comparison = own
    ? await compareSourceMerge(merge, own.name, own.main, workspace, { isPullRequest: true })
    : await compareMerge(merge, workspace, folder, await workspace.liveState(), { isPullRequest: true });
  return previewOf(comparison, merge, commentLimit);
}

function fromRemote(options: PreviewOptions, pull: Pull, own?: OwnSource): Promise<Preview> {
  const run = (job: PreviewJob) => (own ? runSourcePreviewJob(job, own.name, own.main) : runPreviewJob(job));
  return withScratch((cacheDir) =>
    run({
      sourceCredentials: options.sourceCredentials,
      ...pull,
      repoUrl: options.repo as string,
      gitUsername: options.gitUsername,
      gitToken: process.env.BERTH_GIT_TOKEN,
      cacheDir,
      statusBranch: options.live ? options.statusBranch : undefined,
      pluginFiles: options.plugin,
    }),
  );
}
