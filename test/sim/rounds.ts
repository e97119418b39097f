import { CHANGES, FAULTS } from './faults.ts';
import { settle, stayIdle } from './settle.ts';

/** Berth mostly finishes what it is doing before the next fault. */
export const CALM = { name: 'calm', acts: [4, 30], faultShare: 0.6, gapsMs: [200, 3000, 30_000], spellsMs: [120_000] };

/** Many faults strike during one piece of work, and during the recovery from others. */
const STORM = {
  name: 'storm',
  acts: [500, 3000],
  faultShare: 0.98,
  gapsMs: [20, 100, 500],
  spellsMs: [200, 200, 200, 2000, 2000, 2000, 2000, 60_000],
  /** In place of their own weights. Or nobody would lead for long, and most commits would be replaced unseen. */
  weights: {
    crash: 0.03,
    'crash between writes': 0.1,
    'frozen leader': 0.5,
    'bad commit': 0.3,
    'bad release': 0.2,
    'force-push': 0.2,
    'failed call': 12,
  },
};

function weighted(chance, table, weights = {}) {
  const weightOf = ([name, [weight]]) => weights[name] ?? weight;
  let left = chance.random() * table.reduce((sum, row) => sum + weightOf(row), 0);
  return table.find((row) => {
    left -= weightOf(row);
    return left < 0;
  });
}

/** Rounds of changes and faults, after each of which the fleet has to settle. */
export async function dealRounds(world, rounds) {
  const { chance, rules } = world;
  await settle(world);
  for (let round = 1; round <= rounds && !rules.broken; round++) {
    // A round has only some kinds, so that those come thick and fast, and the others excuse nothing.
    const [changes, faults] = [CHANGES, FAULTS].map((table) => chance.some(Object.entries(table)));
    const pace = chance.pick([CALM, STORM]);
    world.pace = pace;
    world.say(() => `ROUND ${round}, ${pace.name}`);
    for (let left = chance.between(...pace.acts); left > 0 && !rules.broken; left--) {
      const isFault = chance.maybe(pace.faultShare);
      const [name, [, act]] = weighted(chance, isFault ? faults : changes, pace.weights);
      if (!isFault) world.say(() => `CHANGE ${name}`);
      if (act(world, name) !== false && isFault) world.dealt(name);
      // A storm that nobody is there to feel would only raise the count.
      await world.run(chance.between(0, chance.pick((world.isLed ? pace : CALM).gapsMs)));
    }
    await settle(world);
  }
  await stayIdle(world);
}
