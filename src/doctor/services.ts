import { describe, refOf } from '../api/object.ts';
import type { Repository } from '../api/repository.ts';
import { askPrometheus } from '../daemon/prometheus.ts';
import type { Settings } from '../daemon/settings.ts';
import { addressOf, connectForge } from '../forge/forge.ts';
import { parseLocation } from '../git/location.ts';
import type { Clock } from '../lib/clock.ts';
import { rolloutPoliciesIn } from '../plan/rollouts/units.ts';
import { someOf } from '../plan/words.ts';
import { statusContext } from '../preview/post.ts';
import { counted } from '../report/words.ts';
import { Examination, inTime } from './diagnosis.ts';

/** Each is a real query, and may be a heavy one. */
const MOST_QUERIES = 20;

export async function examinePrometheus(
  { prometheus, delivery }: Settings,
  repository: Repository | undefined,
  clock: Clock,
  signal: AbortSignal,
): Promise<Examination> {
  const examination = new Examination('prometheus');
  // Where nothing sees health, no check is asked, and the plan says so.
  const policies = delivery.mode === 'git' && !delivery.members ? [] : rolloutPoliciesIn(repository?.objects ?? []);
  const checks = policies.flatMap(({ object }) =>
    (object.spec.stages ?? []).flatMap(({ checks = [] }) =>
      checks.map((check) => ({ ...check, policy: describe(refOf(object)) })),
    ),
  );
  if (!prometheus) {
    const owners = someOf([...new Set(checks.map(({ policy }) => policy))]);
    if (owners) examination.fault('error', `Nothing would answer the checks of ${owners}.`, 'Add --prometheus-url.');
    return examination;
  }
  const ask = askPrometheus(prometheus, clock);
  const remedy = 'Check --prometheus-url, its password or token, and the network from here.';
  if (!(await examination.attempt(remedy, () => ask('vector(1)', signal)))) return examination;

  // A placeholder stands inside a string, so a query parses as it is written, and matches nothing.
  const distinct = [...new Map(checks.map((check) => [check.prometheus, check])).values()];
  const asked = distinct.slice(0, MOST_QUERIES);
  const answers = await Promise.all(
    asked.map(({ name, policy, prometheus: query }) =>
      examination.attempt('Mend its query, and push.', () => ask(query, signal), `The check ${name} of ${policy}: `),
    ),
  );
  const taken = ` It takes ${answers.filter(Boolean).length} of ${counted(asked.length, 'query')} that it was asked.`;
  examination.ok(`It answers.${asked.length > 0 ? taken : ''}`);
  return examination;
}

export async function examineForge(
  { forgeToken: token, remote, branch, folder, forge: kind, forgeUrl }: Settings,
  revision: string | undefined,
  clock: Clock,
  signal: AbortSignal,
): Promise<Examination> {
  const examination = new Examination('forge');
  if (!token) {
    examination.skip('With no BERTH_FORGE_TOKEN, the daemon posts no preview and no commit status.');
    return examination;
  }
  const look = async () => {
    const address = addressOf(parseLocation(remote.url), kind, forgeUrl);
    const forge = connectForge(address, { token, signal });
    const login = await forge.self();
    const status = { context: statusContext('delivery', folder), state: 'pending', description: '', branch } as const;
    if (revision) await forge.hasStatus(revision, status);
    const sees = revision ? `, and sees ${address.project}` : '';
    return `The token is that of ${login}${sees}. Whether it may write shows only in a write.`;
  };
  const found = await examination.attempt("Check the forge's token, --forge and --forge-url.", () =>
    inTime(clock, look()),
  );
  if (found) examination.ok(found);
  return examination;
}
