import assert from 'node:assert';
import { FOUND } from './histories/found.ts';
import { GUARDED } from './histories/guarded.ts';
import { settle } from './settle.ts';
import { SWITCHES } from './switches.ts';
import { simulate } from './world.ts';

const modelOf = ({ hasBulk, mode, extras, ...app }) => ({
  apps: [{ name: 'root-app', home: 'root', isPresent: true, image: 'v0', replicas: 4, clusters: ['ash'], ...app }],
  broken: [],
  address: 0,
  hasBulk,
  mode,
  extras,
});

const [only] = process.argv.slice(2);

/** The rule that it breaks, or null. With a name on the command line, that history is traced. */
async function play(name, [app, history, rest = settle], without = undefined) {
  if (!name.includes(only ?? '')) return undefined;
  const restore = SWITCHES[without]?.();
  const steps = async (world) => {
    for (const step of [rest, history, rest]) if (!world.rules.broken) await step(world);
  };
  const { broken } = await simulate(1, { model: modelOf(app), play: steps, trace: only && console.error });
  restore?.();
  if (only && broken) console.error(broken.detail);
  return broken?.rule ?? null;
}

const [found, guarded] = [{}, {}];
for (const [name, history] of Object.entries(FOUND)) found[name] = await play(name, history);
for (const name of Object.keys(SWITCHES)) {
  const history = GUARDED[name];
  assert(history, `${name} needs a history in guarded.ts.`);
  found[name] = await play(name, history);
  guarded[name] = await play(name, history, name);
}
console.log(JSON.stringify({ found, guarded }));
