import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { objectsIn } from '../e2e/objects.ts';
import { TOKEN } from '../forge/stand-in.ts';
import { fileWith, PATH_WITH_SSH, pushSigned, sshKey } from '../git/signers.ts';
import { serve } from '../git/support.ts';
import { FLEET, hostedFleet } from '../preview/support.ts';
import { berth } from '../support/cli.ts';
import { scratchFolder, scratchRepository } from '../support/files.ts';
import { startPrometheus } from '../support/prometheus.ts';
import { newKey, PASSWORD, secret } from '../support/sops.ts';
import { doctor, like } from './support.ts';

const { object, configMap } = objectsIn('shop');

test('a good repository and forge pass, and get no push and no post', async () => {
  const { repo, git, forge, repoUrl } = await hostedFleet('github');
  const before = repo.remote('for-each-ref');
  const flags = ['--repo', repoUrl, '--forge', 'github', '--forge-url', forge.url];
  const [good, bad] = await Promise.all([
    doctor(flags, { BERTH_GIT_TOKEN: TOKEN, BERTH_FORGE_TOKEN: TOKEN }),
    doctor(flags, { BERTH_GIT_TOKEN: 'wrong-git-token', BERTH_FORGE_TOKEN: 'wrong-forge-token' }),
  ]);
  expect([good.errors, good.warnings]).toEqual([[], []]);
  expect(good.passed).toEqual(expect.arrayContaining(like(/^forge: .*sees acme\/fleet/, /4 objects for 2 clusters/)));
  expect(bad.errors).toEqual(like(/^git: Cannot fetch main .*401/, /^forge: .*401/));
  expect(good.stdout + bad.stdout).not.toMatch(new RegExp(`${TOKEN}|wrong-`));
  expect(git.requests.filter((request) => request.path.endsWith('/git-receive-pack'))).toEqual([]);
  expect([repo.remote('for-each-ref'), forge.writes()]).toEqual([before, []]);
});

test('it finds a token that cannot push, a branch in the way, and a source that is out of reach', async () => {
  const other = await serve(scratchRepository({ 'a.yaml': configMap('a') }), { token: 'their-token' });
  const repo = scratchRepository({ ...FLEET, 'berth.yaml': { sources: [{ name: 'theirs', repo: other.url }] } });
  const intercept = (request, response) => request.url.includes('receive-pack') && response.writeHead(403).end();
  const deploy = scratchRepository({ a: '' });
  deploy.git('push', 'origin', 'HEAD:berth');
  const { errors } = await doctor(['--repo', (await serve(repo, { intercept })).url, '--deploy-repo', deploy.bare]);
  expect(errors).toEqual(
    like(/Cannot push berth\/status .*lacks the right/, /berth\/deploy while there is a branch berth/, /theirs: .*401/),
  );
});

test("it finds another installation's branches", async () => {
  const repo = scratchRepository({ ...FLEET, 'other/clusters.yaml': [], 'berth.yaml': { ignore: ['other'] } });
  await berth(['run', '--repo', repo.bare, '--once', '--state-dir', scratchFolder()]);
  const [own, status, deploy] = await Promise.all(
    [[], ['--path', 'other'], ['--status-branch', 'elsewhere']].map((flags) => doctor(['--repo', repo.bare, ...flags])),
  );
  expect([own.errors, own.warnings]).toEqual([[], []]);
  expect(status.errors).toEqual(like(/berth\/status belongs to the Berth that follows/));
  expect(deploy.errors).toEqual(like(/berth\/deploy belongs to the installation/));
});

test('a commit that is not trusted is not read', async () => {
  const [key, repo] = [sshKey(), scratchRepository({ 'broken.yaml': 'apiVersion: v1\nkind: ConfigMap\n' })];
  const run = () => doctor(['--repo', repo.bare, '--trusted-signers', fileWith(key.trusted)], { PATH: PATH_WITH_SSH });
  expect((await run()).errors).toEqual(like(/not trusted: it has no signature/));
  pushSigned(repo, key);
  expect((await run()).errors).toEqual(like(/^commit: broken.yaml/));
});

test('it finds a missing key, program or file, and prints no decrypted value', async () => {
  const key = await newKey();
  const repo = scratchRepository({
    ...FLEET,
    'db.yaml': key.seal(secret()),
    'app/kustomization.yaml': 'resources: [a.yaml]',
    'app/a.yaml': configMap('a'),
  });
  const PATH = scratchFolder();
  fs.symlinkSync(execFileSync('which', ['git'], { encoding: 'utf8' }).trim(), path.join(PATH, 'git'));
  const flags = ['--repo', repo.bare];
  const [good, keyless, bare, text] = await Promise.all([
    doctor(flags, key.env),
    doctor(flags),
    doctor(flags, { PATH }),
    berth(['doctor', ...flags, '--signing-key', path.join(PATH, 'absent')]),
  ]);
  expect(good.errors).toEqual([]);
  expect(good.passed).toEqual(expect.arrayContaining(like(/for kustomizations/, /sops has a key for 1 file/)));
  expect(good.stdout).not.toContain(PASSWORD);
  expect(keyless.errors).toEqual(like(/db.yaml.*no key opens it.*SOPS_AGE_KEY_FILE/));
  expect(bare.errors).toEqual(expect.arrayContaining(like(/^host: kustomize is needed/, /^host: sops is needed/)));
  expect(text).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/^Flags\n- error: .*--signing-key.*1 error/s),
  });
});

test('checks need a Prometheus that answers, and takes their queries', async () => {
  const prometheus = await startPrometheus();
  onTestFinished(prometheus.stop);
  const checks = [
    { name: 'good', prometheus: `up{cluster=~"\${cluster.name}"}` },
    { name: 'typo', prometheus: 'rat(up[1m])' },
  ];
  const spec = { stages: [{ name: 'all', soak: '1m', checks }] };
  const repo = scratchRepository({ 'a.yaml': object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec }) });
  const flags = ['--repo', repo.bare, '--members', fileWith('{contexts: []}')];
  const [without, locked, asked] = await Promise.all(
    ['', prometheus.url.replace('@', 'wrong@'), prometheus.url].map((url) =>
      doctor(flags, { BERTH_PROMETHEUS_URL: url }),
    ),
  );
  expect(without.errors).toEqual(like(/Nothing would answer the checks of RolloutPolicy shop\/careful/));
  expect(locked.errors).toEqual(like(/HTTP 401/));
  expect(asked.errors).toEqual(like(/The check typo of .*refused the query/));
  expect(locked.stdout + asked.stdout).not.toContain('this%40test');
});
