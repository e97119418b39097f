import { execFile, execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { OwnedProcess, ownedFolder } from '../../src/sandbox/owned.ts';
import { reservePort } from '../../src/sandbox/ports.ts';
import { findTool } from '../../src/sandbox/tools.ts';

const PASSWORD = 'only-for-this-test';
const NOBODY = 65534;

const settings = (dir, port) => `
WORK_PATH = ${dir}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
`;

/** A real Gitea on loopback. */
export async function startGitea() {
  const folder = ownedFolder('berth-gitea-');
  const dir = folder.path;
  const claim = await reservePort();
  const config = path.join(dir, 'app.ini');
  fs.writeFileSync(config, settings(dir, claim.port));
  let command = [await findTool('gitea')];
  if (process.getuid() === 0) {
    // Gitea does not run as root, and another user may not reach the folder that it is in.
    fs.copyFileSync(command[0], path.join(dir, 'gitea'));
    execFileSync('chown', ['-R', `${NOBODY}`, dir]);
    command = ['setpriv', `--reuid=${NOBODY}`, `--regid=${NOBODY}`, '--clear-groups', path.join(dir, 'gitea')];
  }
  const [program, ...args] = [...command, '--config', config];
  const env = { PATH: process.env.PATH, HOME: dir, USER: 'gitea' };
  const server = new OwnedProcess(program, [...args, 'web'], path.join(dir, 'gitea.log'), env);
  const url = `http://127.0.0.1:${claim.port}`;
  const stop = () => server.stop().then(claim.release).then(folder.remove);

  const request = async (authorization, method, route, body) => {
    const headers = { authorization, 'content-type': 'application/json' };
    const response = await fetch(`${url}/api/v1${route}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${route}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  };
  const tokenOf = async (user, scopes) => {
    const basic = `Basic ${btoa(`${user}:${PASSWORD}`)}`;
    return (await request(basic, 'POST', `/users/${user}/tokens`, { name: 'test', scopes })).sha1;
  };

  try {
    await server.until('Gitea', async () => (await fetch(`${url}/api/healthz`)).ok, 120_000);
    const account = ['--username=acme', '--email=acme@example.com', `--password=${PASSWORD}`, '--admin'];
    await promisify(execFile)(program, [...args, 'admin', 'user', 'create', ...account], { env, cwd: dir });
    const ownerToken = await tokenOf('acme', ['all']);
    const asOwner = (method, route, body) => request(`token ${ownerToken}`, method, route, body);
    /** A new, empty repository of acme's. Only its owner and a new account, `bot`, may write to it. */
    const repository = async (name, bot, settings = {}) => {
      const user = { username: bot, email: `${bot}@example.com`, password: PASSWORD, must_change_password: false };
      await asOwner('POST', '/admin/users', user);
      await asOwner('POST', '/user/repos', { name, default_branch: 'main', ...settings });
      await asOwner('PUT', `/repos/acme/${name}/collaborators/${bot}`, { permission: 'write' });
      return {
        url,
        repoUrl: `${url}/acme/${name}.git`,
        pushUrl: `${url.replace('//', `//acme:${ownerToken}@`)}/acme/${name}.git`,
        /** With just the scopes that the docs ask for. */
        botToken: await tokenOf(bot, ['write:repository', 'write:issue', 'read:user']),
        /** Calls the repository's API as its owner. */
        api: (method, route, body) => asOwner(method, `/repos/acme/${name}${route}`, body),
      };
    };
    return { url, ownerToken, repository, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
