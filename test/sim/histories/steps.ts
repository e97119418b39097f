import { objectsIn, on } from '../../e2e/objects.ts';
import { ApiServer } from '../api-server.ts';
import { FAULTS } from '../faults.ts';
import { inFormat, NEWER_FORMAT } from '../rules.ts';

export const MINUTE = 60_000;

export function push(world, change, fleet = {}) {
  world.commit('edit', (model) => [Object.assign(model.apps[0], change), Object.assign(model, fleet)]);
  return world.run(MINUTE);
}

export function underLoad(world, cluster, load) {
  world.controllers.get(cluster).load.set('root-app', load);
  world.controllers.get(cluster).autoscale('root-app');
  return world.run(MINUTE);
}

/** Makes a fault strike at the first write that it can, and with `method` if that is given. */
export function atOnce(world, name, method = undefined) {
  const { traps } = world.network;
  FAULTS[name][1](world, name);
  const trap = [...traps].at(-1);
  traps.delete(trap);
  traps.add((call) => (method ?? call.method) === call.method && Array.from({ length: 9 }).some(() => trap(call)));
}

/** Makes a server fail some calls, until the function that it gives is called. */
export function failing(world, isFailed, server = world.members.get('ash')) {
  server.handle = (call) =>
    isFailed(call) ? { status: 500, body: {} } : ApiServer.prototype.handle.call(server, call);
  return () => delete server.handle;
}

/** Deletes the workload's binding in a format that Berth cannot read, and so cannot put back. */
export async function loseForGood(world) {
  const { hub } = world;
  hub.put(inFormat(bindingOf(world), NEWER_FORMAT));
  await world.run(MINUTE);
  hub.delete(bindingOf(world));
  await world.run(MINUTE);
}

export const striking = (name, method) => (world) => {
  atOnce(world, name, method);
  return push(world, { image: 'v1' });
};

export const bindingOf = ({ hub }, name = 'app-deployment') => hub.get('ResourceBinding', 'root-app', name);

export function crashAll(world) {
  for (const replica of world.replicas) world.crash(replica, false);
}

/** While nobody leads, so that no replica and no branch can recall it. */
export function loseUnseen(world) {
  crashAll(world);
  world.rules.excuses.add('record');
  world.hub.delete(bindingOf(world));
  world.remotes.main.tips.delete('berth/status');
}

/** Gives a function that puts the status branch back to where it is now, as if later pushes had failed. */
export function statusAsOfNow({ remotes: { main } }) {
  const tip = main.tips.get('berth/status');
  return () => main.tips.set('berth/status', tip);
}

export function dropUnrecorded(world) {
  loseUnseen(world);
  return push(world, { isPresent: false });
}

/** With a policy that places them. */
export function configMaps(namespace, names, ...clusters) {
  const make = objectsIn(namespace);
  const maps = names.map((name) => make.configMap(name));
  return [...maps, make.policy('extras', maps[0], on(...clusters))];
}
