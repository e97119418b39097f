import { settle } from './settle.ts';
import { simulate } from './world.ts';

const modelOf = (app) => ({
  apps: [{ name: 'root-app', home: 'root', isPresent: true, image: 'v0', replicas: 4, clusters: ['ash'], ...app }],
  broken: [],
  address: 0,
});

const push = (world, change) => world.commit('edit', ({ apps: [app] }) => Object.assign(app, change));

async function underLoad(world, cluster, load) {
  world.controllers.get(cluster).load.set('root-app', load);
  world.controllers.get(cluster).autoscale('root-app');
  await world.run(60_000);
}

/** Each fault that the simulation found in Berth, as a short history. A seed would not outlive the next edit. */
const FOUND = {
  "a workload's status follows its autoscaler's ceiling, and its count returns when that goes": [
    { maxReplicas: 16 },
    async (world) => {
      await underLoad(world, 'ash', 7);
      push(world, { maxReplicas: 12 });
      await world.run(10_000);
      const [{ status }] = world.hub.get('ResourceBinding', 'root-app', 'app-deployment').status.aggregatedStatus;
      if (status.maxReplicas !== 12) world.rules.broke('the status is true', JSON.stringify(status));
      push(world, { maxReplicas: undefined });
    },
  ],
};

const outcomes = {};
for (const [name, [app, history]] of Object.entries(FOUND).filter(([name]) => name.includes(process.argv[2] ?? ''))) {
  const play = (world) => history(world).then(() => settle(world));
  const trace = process.argv[2] && console.error;
  outcomes[name] = (await simulate(1, { model: modelOf(app), play, trace })).broken ?? 'holds';
}
console.log(JSON.stringify({ outcomes }));
