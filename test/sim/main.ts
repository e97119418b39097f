import { parseArgs } from 'node:util';
import { SWITCHES } from './switches.ts';
import { simulate } from './world.ts';

const { values } = parseArgs({
  options: {
    seed: { type: 'string' },
    faults: { type: 'string' },
    fleets: { type: 'string' },
    rounds: { type: 'string' },
    without: { type: 'string' },
    trace: { type: 'boolean' },
    'keep-going': { type: 'boolean' },
  },
});
function wholeNumber(name, byDefault) {
  if (values[name] === undefined) return byDefault;
  if (!/^\d{1,15}$/.test(values[name])) throw new Error(`--${name} takes a whole number. It got "${values[name]}".`);
  return Number(values[name]);
}

// Faults make errors by the thousand, and a replay gives the stack of the one that matters.
if (!values.trace) Error.stackTraceLimit = 0;

const first = wholeNumber('seed', Date.now() % 1_000_000);
const rounds = Math.max(1, wholeNumber('rounds', 8));
const fleets = wholeNumber('fleets', Infinity);
const wanted = wholeNumber('faults', fleets === Infinity ? 10_000 : Infinity);
const switches = values.without === 'each' ? Object.keys(SWITCHES) : (values.without?.split(',') ?? [undefined]);
const unknown = switches.find((name) => name !== undefined && !Object.hasOwn(SWITCHES, name));
if (unknown !== undefined)
  throw new Error(`--without takes each, or some of ${Object.keys(SWITCHES).join(', ')}. It got "${unknown}".`);

/** One fleet for each seed from the first on, until enough faults are dealt. */
async function batch(without) {
  const result = { without, seed: first, fleets: 0, faults: 0, counts: {}, kinds: {}, broken: [] };
  const restore = SWITCHES[without]?.();
  do {
    const { seed, broken, faults, counts, digest } = await simulate(first + result.fleets++, {
      rounds,
      trace: values.trace && console.error,
    });
    for (const [kind, count] of Object.entries(faults)) {
      result.kinds[kind] = (result.kinds[kind] ?? 0) + count;
      result.faults += count;
    }
    for (const [name, count] of Object.entries(counts)) result.counts[name] = (result.counts[name] ?? 0) + count;
    result.lastDigest = digest;
    if (values['keep-going']) console.error(`Seed ${seed} is done, after ${result.faults} faults in all.`);
    if (!broken) continue;
    result.broken.push({ seed, rule: broken.rule });
    const replay = `npm run sim -- --seed ${seed} --fleets 1 --rounds ${rounds} --trace${without ? ` --without ${without}` : ''}`;
    console.error(`Broken: ${broken.rule}. ${broken.detail}\n  ${replay}`);
  } while (result.faults < wanted && result.fleets < fleets && (result.broken.length === 0 || values['keep-going']));
  restore?.();
  return result;
}

for (const without of switches) {
  const result = await batch(without);
  console.log(JSON.stringify(result));
  if (result.broken.length > 0) process.exitCode = 1;
}
