import { parseArgs } from 'node:util';
import { SWITCHES } from './switches.ts';
import { simulate } from './world.ts';

const { values } = parseArgs({
  options: {
    seed: { type: 'string', default: String(Date.now() % 1_000_000) },
    faults: { type: 'string', default: '1000' },
    without: { type: 'string' },
    trace: { type: 'boolean' },
    'keep-going': { type: 'boolean' },
  },
});
const [first, wanted] = [Number(values.seed), Number(values.faults)];
if (![first, wanted].every((value) => Number.isInteger(value) && value >= 0))
  throw new Error('--seed and --faults take whole numbers.');
const switches = values.without === 'each' ? Object.keys(SWITCHES) : (values.without?.split(',') ?? [undefined]);
const unknown = switches.find((name) => name !== undefined && !Object.hasOwn(SWITCHES, name));
if (unknown !== undefined)
  throw new Error(`--without takes each, or some of ${Object.keys(SWITCHES).join(', ')}. It got "${unknown}".`);

/** One fleet for each seed from the first on, until enough faults are dealt. */
async function batch(without) {
  const result = { without, seed: first, fleets: 0, faults: 0, steps: 0, kinds: {}, broken: [] };
  const restore = SWITCHES[without]?.();
  do {
    const { seed, broken, faults, steps, digest } = await simulate(first + result.fleets++, {
      trace: values.trace && console.error,
    });
    for (const [kind, count] of Object.entries(faults)) {
      result.kinds[kind] = (result.kinds[kind] ?? 0) + count;
      result.faults += count;
    }
    Object.assign(result, { steps: result.steps + steps, lastDigest: digest });
    if (values['keep-going']) console.error(`Seed ${seed} is done, after ${result.faults} faults in all.`);
    if (!broken) continue;
    result.broken.push({ seed, rule: broken.rule });
    const replay = `npm run sim -- --seed ${seed} --faults 0 --trace${without ? ` --without ${without}` : ''}`;
    console.error(`Broken: ${broken.rule}. ${broken.detail}\n  ${replay}`);
  } while (result.faults < wanted && (result.broken.length === 0 || values['keep-going']));
  restore?.();
  return result;
}

for (const without of switches) {
  const result = await batch(without);
  console.log(JSON.stringify(result));
  if (result.broken.length > 0) process.exitCode = 1;
}
