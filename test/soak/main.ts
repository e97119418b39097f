import { parseArgs } from 'node:util';
import { soak } from './soak.ts';

const number = (fallback) => ({ type: 'string', default: String(fallback) });
const { values } = parseArgs({
  options: { seed: number(Date.now() % 1_000_000), faults: number(200), calm: number(120) },
});
const settings = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, Number(value)]));
if (!Object.values(settings).every((value) => Number.isInteger(value) && value >= 0)) {
  throw new Error('--seed, --faults and --calm take whole numbers.');
}

console.error(`Seed ${settings.seed}`);
const started = Date.now();
const result = await soak({ ...settings, log: console.error });
console.log(
  JSON.stringify({ ...settings, minutes: Math.round((Date.now() - started) / 6000) / 10, ...result }, null, 2),
);
