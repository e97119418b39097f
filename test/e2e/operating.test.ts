import { expect } from 'vitest';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { run } from '../cli/run.ts';
import { standInReceivers } from '../notify/stand-in.ts';
import { fleetOf, soon } from './fleet.ts';

const test = fleetOf('ash');

test('berth wait gives 0, 1 and 1, and each event is told once across a restart', async ({ world }) => {
  const { repo, ash, deployment, policy, object, namespace } = world;
  const isBad = ({ spec }) => spec.template.spec.containers[0].image === 'web:bad';
  world.after(standInKubelet(ash, { ready: (one) => one.kind !== 'Deployment' || !isBad(one), stuck: isBad }).stop);
  const { file, got } = await standInReceivers({ hook: { type: 'webhook' } });
  const flags = ['--notify', file, '--interval', '300ms'];
  const wait = async (commit) => {
    const { status, stdout } = await run('wait', commit, repo.work, '--timeout', '60s');
    return `${status} ${stdout}`;
  };
  const release = (image) => ({ 'web.yaml': deployment('web', 2, { image }) });
  const careful = object('berth.dev/v1alpha1', 'RolloutPolicy', 'careful', { spec: { stages: [{ name: 'all' }] } });
  const first = repo.push({
    'fleet.yaml': [...world.clusters, policy('all', deployment('web')), careful],
    ...release('web:1'),
  });
  const daemon = world.run(flags);
  expect(await wait(first)).toMatch(/^0 /);

  const good = repo.push(release('web:2'));
  expect(await wait(good)).toMatch(/^0 Commit \w+ is delivered and healthy/);
  expect(await world.across(deployment('web'), ({ spec }) => spec.template.spec.containers[0].image)).toEqual({
    ash: 'web:2',
  });
  const refused = repo.push({ 'broken.yaml': 'kind: [' });
  expect(await wait(refused)).toMatch(/^1 Commit \w+ is refused\.\n\n- broken\.yaml/);

  await daemon.stop();
  await world.run(flags).says('commit refused');
  const bad = repo.push({ 'broken.yaml': null, ...release('web:bad') });
  expect(await wait(bad)).toMatch(new RegExp(`^1 [^]*Deployment ${namespace}/web +ash +.* rolled back .* failed`));
  // Whether the first version is seen on its way, and so is seen to complete, is a matter of timing.
  const told = () => got('hook').flatMap(({ type, data }) => (data.revision === first ? [] : [[type, data.revision]]));
  await soon(told).toEqual([
    ['rollout-complete', good],
    ['refused', refused],
    ['rollout-failed', bad],
  ]);
});
