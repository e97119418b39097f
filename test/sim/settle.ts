import { imageOf, isBad } from './controllers.ts';
import { BULK, CLUSTERS, JOB_CLUSTER, placesOf } from './model.ts';

const MINUTE = 60_000;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** How the members differ from the model. */
function differences({ model, hub, members, controllers, rules }) {
  const found = [];
  const expect = (what, actual, wanted) =>
    String(actual) === String(wanted) || found.push(`${what}: ${actual}, not ${wanted}`);
  const inside = (cluster, kind, namespace) =>
    members
      .get(cluster)
      .all(kind)
      .filter(({ metadata }) => metadata.namespace === namespace);
  for (const app of model.apps) {
    const { name, image, replicas, maxReplicas, isDivided } = app;
    const isLeft = (cluster) => rules.evicted.has(cluster) && inside(cluster, 'Deployment', name).length === 0;
    const places = placesOf(model, app).filter((cluster) => !isLeft(cluster));
    expect(`${name} is somewhere`, places.length > 0, app.isPresent);
    expect(`${name} has a binding`, hub.get('ResourceBinding', name, 'app-deployment') !== undefined, app.isPresent);
    const specs = (kind) => CLUSTERS.flatMap((cluster) => inside(cluster, kind, name)).map(({ spec }) => spec);
    // Config with a policy of its own may come back to a cluster that its workload has left.
    for (const cluster of CLUSTERS.filter((one) => !isLeft(one) || !placesOf(model, app).includes(one))) {
      const images = places.includes(cluster) ? [image] : [];
      const configs = inside(cluster, 'ConfigMap', name).map(({ metadata, data }) => `${metadata.name}=${data.image}`);
      expect(`${name} on ${cluster}`, inside(cluster, 'Deployment', name).map(imageOf), images);
      expect(`${name}'s pods on ${cluster}`, controllers.get(cluster).serving.get(name) ?? '', images);
      expect(
        `${name}'s config on ${cluster}`,
        configs,
        images.map((one) => `config-${one}=${one}`),
      );
      expect(
        `${name}'s autoscalers on ${cluster}`,
        inside(cluster, 'HorizontalPodAutoscaler', name).length,
        maxReplicas ? images.length : 0,
      );
    }
    if (!app.isPresent) expect(`${name}'s Jobs`, specs('Job').length, 0);
    else if (maxReplicas)
      expect(`${name}'s ceilings`, sum(specs('HorizontalPodAutoscaler').map((one) => one.maxReplicas)), maxReplicas);
    else
      expect(
        `${name}'s replicas`,
        sum(specs('Deployment').map((one) => one.replicas)),
        replicas * (isDivided ? 1 : places.length),
      );
  }
  const untainted = CLUSTERS.filter((name) => name !== model.drained && !rules.evicted.has(name));
  for (const cluster of model.blue ? untainted : []) {
    expect(
      `shared on ${cluster}`,
      inside(cluster, 'Deployment', 'shared').map(imageOf),
      model.blue.includes(cluster) ? 'blue' : 'green',
    );
  }
  expect('bulk', inside(JOB_CLUSTER, 'ConfigMap', 'bulk').length, model.hasBulk ? BULK.length : 0);
  return found;
}

function unfinished(world) {
  const report = world.leader?.controller.report();
  if (!report) return ['there is no report'];
  const revisions = [report.revision, report.standings?.find(({ name }) => name === 'remote')?.revision];
  const isCurrent = [world.remotes.main, world.remotes.other].every(
    ({ tips }, at) => (revisions[at] ?? tips.get('main')) === tips.get('main'),
  );
  return [
    ...differences(world),
    ...(isCurrent && (report.standings ?? []).every(({ state }) => state === 'current')
      ? []
      : ['the newest commit is not in force']),
    ...report.holds.map(({ reason }) => reason),
    ...report.problems.filter(({ severity }) => severity === 'error').map(({ message }) => message),
    ...report.changes.bindings.flatMap(({ key, waitingFor }) => (waitingFor ? `${key} waits for ${waitingFor}` : [])),
    ...(report.rollouts ?? []).flatMap((one) => (one.state === 'Complete' ? [] : JSON.stringify(one))),
  ];
}

/** With a bad version still in Git, its rollout has to stop by itself, and a rollback has to reach every cluster. */
async function stopBadVersions(world) {
  const leftOver = () =>
    (world.leader?.controller.report()?.rollouts ?? []).flatMap((rollout) => {
      const app = world.model.apps.find(({ name }) => name === rollout.namespace);
      const images = placesOf(world.model, app).flatMap(
        (name) => imageOf(world.members.get(name).get('Deployment', app.name, 'app')) ?? [],
      );
      const isBack = new Set(images).size <= 1 && !images.some(isBad);
      return rollout.state === 'Progressing' || (rollout.state === 'RolledBack' && !isBack)
        ? `${images} ${JSON.stringify(rollout)}`
        : [];
    });
  for (let round = 0; !world.rules.broken && (round < 3 || leftOver().length > 0); round++) {
    if (round === 30) return world.rules.broke('a bad version is taken back', leftOver().join('\n'));
    await world.run(30_000);
  }
}

/** Only an outage, or someone's hand, may fail a version that works. */
function retryFailed(world) {
  const { rules, images } = world;
  for (const rollout of world.leader?.controller.report()?.rollouts ?? []) {
    if (!['RolledBack', 'Halted'].includes(rollout.state)) continue;
    const own = images.get(rollout.namespace);
    const isFirstTry = own.indexOf(own.at(-1)) === own.length - 1;
    if (isFirstTry && [...rules.excuses].every((one) => one === 'approval'))
      rules.broke('a good version goes through', JSON.stringify(rollout));
    world.direct('Retry', rollout);
  }
}

/** Berth removes nothing that it has no record of, and asks that someone does. Only a lost binding may cause that. */
function deleteStrays({ leader, members, rules }) {
  for (const { message } of rules.excuses.has('record') ? (leader?.controller.report()?.problems ?? []) : []) {
    const [, namespace, cluster] =
      /^Deployment (\S+)\/app on (\w+): Berth applied it and has no record/.exec(message) ?? [];
    const stray = members.get(cluster)?.get('Deployment', namespace, 'app');
    if (stray) members.get(cluster).delete(stray);
  }
}

/** Ends every fault, and does what people would: mends Git, approves holds, and retries what has failed. */
export async function settle(world) {
  const { rules } = world;
  world.heal();
  world.commit('mend', (model) => {
    model.broken = [];
    for (const app of model.apps) {
      if (app.isPresent && placesOf(model, app).length === 0) model.drained = undefined;
      app.isSuspended = undefined;
    }
  });
  if (world.model.apps.some(({ image, rollout }) => rollout && isBad(image))) await stopBadVersions(world);
  world.commit('mend the images', (model) => {
    for (const app of model.apps) if (isBad(app.image)) app.image = world.newImage();
  });
  const deadline = world.time.now + 20 * MINUTE;
  for (let round = 1; unfinished(world).length > 0 || world.time.now < rules.lastWrite.at + 5000; round++) {
    if (rules.broken) return;
    if (world.time.now > deadline)
      return rules.broke('the fleet settles', unfinished(world).join('\n') || rules.lastWrite.what());
    await world.run(10_000);
    if (round % 3 > 0) continue;
    world.approve();
    deleteStrays(world);
    if (round % 9 === 0) retryFailed(world);
  }
  rules.settled();
}

/** Once lent headroom has gone back and warnings have run out, neither time, a resync nor another leader may cause a write. */
export async function stayIdle(world) {
  const { rules, time } = world;
  if (world.leader?.controller.report()?.problems.length) await world.run(6 * MINUTE);
  await world.run(world.model.apps.some(({ maxReplicas }) => maxReplicas) ? 12 * MINUTE : 2 * MINUTE);
  const since = time.now;
  world.leader?.controller.resync();
  await world.run(MINUTE);
  world.crash(world.leader, false);
  await world.run(2 * MINUTE);
  if (rules.lastWrite.at > since) rules.broke('an idle fleet causes no write', rules.lastWrite.what());
}
