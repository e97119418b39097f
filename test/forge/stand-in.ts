import { once } from 'node:events';
import http from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { gitlabPipelines } from './gitlab-stand-in.ts';

export const TOKEN = 'forge-token-5b2d81';

/** The routes, fields and limits that each forge documents. */
const DIALECTS = {
  github: {
    api: '/api/v3',
    root: '/repos/acme/fleet',
    authorised: ({ authorization }) => authorization === `Bearer ${TOKEN}`,
    routes: {
      pull: /^GET \/pulls\/(\d+)$/,
      list: /^GET \/issues\/(\d+)\/comments$/,
      add: /^POST \/issues\/(\d+)\/comments$/,
      edit: /^PATCH \/issues\/comments\/(\d+)$/,
      remove: /^DELETE \/issues\/comments\/(\d+)$/,
      setStatus: /^POST \/statuses\/(\w+)$/,
      statuses: /^GET \/commits\/(\w+)\/status$/,
    },
    user: (login) => ({ login }),
    comment: ({ id, body, author }) => ({ id, body, user: { login: author } }),
    pull: ({ open, base, head }) => ({ state: open ? 'open' : 'closed', base: { ref: base }, head: { sha: head } }),
    statuses: (list) => ({ statuses: list }),
    nextPage: (url) => ({ link: `<${url}>; rel="next"` }),
    limits: { comment: 65_536, description: 140 },
    states: ['pending', 'success', 'failure', 'error'],
  },
  gitlab: {
    api: '/api/v4',
    root: '/projects/acme%2Ffleet',
    authorised: (headers) => headers['private-token'] === TOKEN,
    routes: {
      pull: /^GET \/merge_requests\/(\d+)$/,
      list: /^GET \/merge_requests\/(\d+)\/notes$/,
      add: /^POST \/merge_requests\/(\d+)\/notes$/,
      edit: /^PUT \/merge_requests\/\d+\/notes\/(\d+)$/,
      remove: /^DELETE \/merge_requests\/\d+\/notes\/(\d+)$/,
      setStatus: /^POST \/statuses\/(\w+)$/,
      statuses: /^GET \/repository\/commits\/(\w+)\/statuses$/,
      pipelines: /^GET \/pipelines$/,
      commit: /^GET \/repository\/commits\/(\w+)$/,
    },
    user: (username) => ({ username }),
    comment: ({ id, body, author }) => ({ id, body, author: { username: author } }),
    pull: ({ open, base, head }) => ({ state: open ? 'opened' : 'merged', target_branch: base, sha: head }),
    statuses: (list) => list.map(({ context, state, description }) => ({ name: context, status: state, description })),
    nextPage: (url) => ({ 'x-next-page': url.searchParams.get('page') }),
    limits: { comment: 1_000_000, description: 255 },
    states: ['pending', 'running', 'success', 'failed', 'canceled'],
  },
};

/**
 * A stand-in for GitHub's or GitLab's API, for the repository acme/fleet. `intercept(request, reply)` may answer a
 * request itself by returning what `reply` does. With `app`, the token is a GitHub App's, as a workflow's is.
 * `accepts(headers)` replaces the check of the token.
 */
export async function standIn(kind, { intercept, app = false, accepts = DIALECTS[kind].authorised } = {}) {
  const dialect = DIALECTS[kind];
  const self = app ? 'github-actions[bot]' : 'berth-bot';
  const forge = { kind, self, comments: [], statuses: [], pulls: new Map(), requests: [], intercept };
  if (kind === 'gitlab') forge.gitlab = gitlabPipelines(forge);
  let lastId = 0;
  forge.say = (author, body, pull = 1) => forge.comments.push({ id: ++lastId, pull, author, body });
  const shown = (commit) => [
    ...new Map(forge.statuses.filter((each) => each.commit === commit).map((each) => [each.context, each])).values(),
  ];
  const withComment = (id, change) => {
    const comment = forge.comments.find((each) => each.id === Number(id));
    if (!comment) return [404, { message: 'Not Found' }];
    change(comment);
    return [200, {}];
  };

  const handlers = {
    pull(number) {
      const pull = forge.pulls.get(Number(number));
      return pull ? [200, { ...dialect.pull(pull), ...forge.gitlab?.fieldsOf(pull) }] : [404, {}];
    },
    pipelines: forge.gitlab?.list,
    commit: forge.gitlab?.commit,
    list(number, _, url) {
      const all = forge.comments.filter(({ pull }) => pull === Number(number));
      const size = Math.min(100, url.searchParams.get('per_page') ?? 20);
      const page = Number(url.searchParams.get('page') ?? 1);
      url.searchParams.set('page', page + 1);
      const headers = all.length > page * size ? dialect.nextPage(url) : {};
      return [200, all.slice((page - 1) * size, page * size).map(dialect.comment), headers];
    },
    add: (number, { body }) => [201, { id: forge.say(self, body, Number(number)) }],
    edit: (id, { body }) => withComment(id, (comment) => Object.assign(comment, { body })),
    remove: (id) => withComment(id, (comment) => forge.comments.splice(forge.comments.indexOf(comment), 1)),
    setStatus(commit, { name, context = name, state, description, target_url, ...place }) {
      if (!dialect.states.includes(state) || description.length > dialect.limits.description) return [422, {}];
      const stuck = state === 'pending' && shown(commit).some((old) => old.context === context && old.state === state);
      if (kind === 'gitlab' && stuck) return [400, { message: 'Cannot transition status via :enqueue from :pending' }];
      const refusal = forge.gitlab?.place(commit, { name, state, ...place });
      if (refusal) return refusal;
      forge.statuses.push({ commit, context, state, description, url: target_url });
      return [201, {}];
    },
    statuses: (commit) => [200, dialect.statuses(shown(commit))],
  };

  function route({ method, headers }, url, body) {
    if (!accepts(headers)) return [401, { message: 'Bad credentials' }];
    if (body.body?.length > dialect.limits.comment) return [422, { message: 'Body is too long' }];
    if (url.pathname === '/api/graphql') return [200, { data: { viewer: { login: self } } }];
    if (url.pathname === `${dialect.api}/user`) {
      return app ? [403, { message: 'Resource not accessible by integration' }] : [200, dialect.user(self)];
    }
    const line = `${method} ${url.pathname.replace(dialect.api + dialect.root, '')}`;
    const [name, pattern] = Object.entries(dialect.routes).find(([, each]) => each.test(line)) ?? [];
    return name ? handlers[name](pattern.exec(line)[1], body, url) : [404, { message: 'Not Found' }];
  }

  const server = http.createServer(async (request, response) => {
    const reply = (status, value = {}, headers = {}) => response.writeHead(status, headers).end(JSON.stringify(value));
    const url = new URL(request.url, forge.url);
    forge.requests.push(`${request.method} ${url.pathname}`);
    if (await forge.intercept?.(request, reply, response)) return;
    reply(...route(request, url, JSON.parse((await text(request)) || '{}')));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  forge.url = `http://127.0.0.1:${server.address().port}`;
  forge.address = { kind, api: forge.url + dialect.api, project: 'acme/fleet' };
  forge.writes = () => forge.requests.filter((line) => !/^GET|graphql$/.test(line));
  return forge;
}
