import path from 'node:path';
import { expect, test } from 'vitest';
import { ciContext } from '../../src/forge/ci.ts';
import { addressOf, branchUrl } from '../../src/forge/forge.ts';
import { parseLocation } from '../../src/git/location.ts';
import { scratchFolder } from '../support/files.ts';

test.each([
  ['https://me:pw@github.com/acme/fleet.git/', [], 'github https://api.github.com acme/fleet'],
  ['git@github.com:acme/fleet.git', [], 'github https://api.github.com acme/fleet'],
  ['ssh://git@ssh.github.com:443/acme/fleet', [], 'github https://api.github.com acme/fleet'],
  ['https://git.example.com/acme/fleet', ['github'], 'github https://git.example.com/api/v3 acme/fleet'],
  ['git@gitlab.com:acme/infra/fleet.git', [], 'gitlab https://gitlab.com/api/v4 acme/infra/fleet'],
  [
    'https://example.com/lab/acme/infra/fleet.git',
    ['gitlab', 'https://example.com/lab/api/v4/'],
    'gitlab https://example.com/lab/api/v4 acme/infra/fleet',
  ],
  ['http://example.com:3000/tea/acme/fleet.git', ['gitea'], 'gitea http://example.com:3000/tea/api/v1 acme/fleet'],
  [
    'ssh://git@ssh.example.com:2222/acme/fleet.git',
    ['gitea', 'https://tea.example.com'],
    'gitea https://tea.example.com/api/v1 acme/fleet',
  ],
])('%s has its API found', (url, flags, expected) => {
  expect(Object.values(addressOf(parseLocation(url), ...flags)).join(' ')).toBe(expected);
});

test('an address that does not tell its forge says what to pass', () => {
  expect(() => addressOf(parseLocation('https://git.example.com/acme/fleet'))).toThrow(/with --forge github/);
  expect(() => addressOf(parseLocation('/srv/fleet.git'), 'gitea')).toThrow(/is a local path/);
  expect(() => addressOf(parseLocation('git@host:a/b'), 'gitea', 'host')).toThrow(/has to start with https/);
});

test.each([
  ['git@github.com:acme/fleet.git', 'https://github.com/acme/fleet/tree/berth/status'],
  ['git@gitlab.com:acme/infra/fleet.git', 'https://gitlab.com/acme/infra/fleet/-/tree/berth/status'],
])('the status branch of %s has a page', (url, page) => {
  expect(branchUrl(addressOf(parseLocation(url)), 'berth/status')).toBe(page);
});

test("a CI job's variables give the pull request's own commit, not the trial merge", () => {
  const event = { number: 4, pull_request: { base: { ref: 'main' }, head: { sha: 'own' } } };
  const actions = {
    GITHUB_REPOSITORY: 'acme/fleet',
    GITHUB_SHA: 'trial',
    GITHUB_TOKEN: 'token',
    GITHUB_EVENT_PATH: path.join(scratchFolder({ 'event.json': event }), 'event.json'),
  };
  const pull = { pull: 4, base: 'main', head: 'own', token: 'token' };
  expect(ciContext(actions)).toMatchObject({ ...pull, address: { kind: 'github', api: 'https://api.github.com' } });
  expect(ciContext({ ...actions, GITEA_ACTIONS: 'true', GITHUB_SERVER_URL: 'https://tea.example.com/' })).toMatchObject(
    { ...pull, address: { kind: 'gitea', api: 'https://tea.example.com/api/v1', project: 'acme/fleet' } },
  );
  const pipeline = {
    CI_API_V4_URL: 'https://lab.example.com/api/v4',
    CI_PROJECT_ID: '99',
    CI_MERGE_REQUEST_PROJECT_ID: '7',
    CI_MERGE_REQUEST_IID: '4',
    CI_MERGE_REQUEST_TARGET_BRANCH_NAME: 'main',
    CI_MERGE_REQUEST_SOURCE_BRANCH_SHA: 'own',
    CI_COMMIT_SHA: 'trial',
    GITLAB_TOKEN: 'token',
  };
  expect(ciContext(pipeline)).toMatchObject({ ...pull, address: { kind: 'gitlab', project: '7' } });
  expect(ciContext({ CI: 'true' })).toBeUndefined();
});
