import { type KubeObject, valueAt } from '../api/object.ts';
import type { RolloutStatus } from '../api/rollout-record.ts';
import { code, paragraph, state, table } from '../report/document.ts';
import { DEMO_SOAK, MEMBERS, ROLLOUT_FILE } from './example.ts';
import type { DemoFleet } from './fleet.ts';
import type { Tour } from './tour.ts';

const [RUNNING, BAD, GOOD] = ['2.14.0', '2.15.0', '2.15.1'];

/** By member, the tag of the storefront's image. */
type Tags = Readonly<Record<string, string | undefined>>;
type TagsAtMoment = readonly [when: string, tags: Tags];

export async function releaseBadImage(tour: Tour, fleet: DemoFleet): Promise<void> {
  tour.step(
    'A bad image',
    'The RolloutPolicy in ',
    code(ROLLOUT_FILE),
    ` tries each new storefront on one cluster first. Here the stand-in lets no pod of version ${BAD} start.`,
  );
  const moments: TagsAtMoment[] = [['Before', await tagsOn(fleet)]];
  fleet.slowOn = MEMBERS;
  pushImage(tour, RUNNING, BAD);
  const { stage, tags } = await delivered(tour, fleet, BAD, ({ state }) => state === 'Progressing');
  moments.push([`Stage ${stage}`, tags]);

  fleet.isStuck = (deployment) => tagOf(deployment) === BAD;
  fleet.slowOn = [];
  moments.push(['Rolled back', (await delivered(tour, fleet, BAD, ({ state }) => state === 'RolledBack')).tags]);
  await tour.settle('the canary to recover');
  showTags(tour, moments, BAD);
  tour.print(paragraph('The canary reported a failure, and Berth put the old image back. No other cluster saw it.'));
  tour.berth(['rollout', 'status'], 1);
}

export async function releaseGoodImage(tour: Tour, fleet: DemoFleet): Promise<void> {
  tour.step(
    'A good image',
    'A fix starts from the canary again. Each stage has to turn healthy, and stay so for a while, before the next ',
    `begins. The demo has cut that soak to ${DEMO_SOAK}.`,
  );
  const moments: TagsAtMoment[] = [['Before', await tagsOn(fleet)]];
  // Each stage's pods turn ready only once the demo has seen it, so that a slow machine misses none.
  fleet.slowOn = MEMBERS;
  pushImage(tour, BAD, GOOD);
  let passed: string | undefined;
  while (fleet.slowOn.length > 0) {
    const { stage, tags } = await delivered(tour, fleet, GOOD, (rollout) => rollout.stage !== passed);
    moments.push([`Stage ${stage}`, tags]);
    passed = stage;
    fleet.slowOn = MEMBERS.filter((name) => tags[name] !== GOOD);
  }
  await delivered(tour, fleet, GOOD, ({ state }) => state === 'Complete');
  await tour.settle('the last stage to be healthy');
  showTags(tour, moments, GOOD);
  tour.print(paragraph('The rollout is complete. This is now the version that a failure goes back to.'));
}

function pushImage(tour: Tour, from: string, to: string): void {
  tour.repository.replace('apps/storefront/deployment.yaml', `storefront:${from}`, `storefront:${to}`);
  tour.push(`Release storefront ${to}`);
}

/** Waits until the rollout passes a test, and the members that run its tag are those that it reports. */
function delivered(tour: Tour, fleet: DemoFleet, tag: string, test: (rollout: RolloutStatus) => boolean) {
  return tour.report(`the rollout of ${tag} to go on`, async ({ rollouts: [rollout] = [] }) => {
    if (!rollout || !test(rollout)) return undefined;
    const tags = await tagsOn(fleet);
    const updated = rollout.state === 'Complete' ? MEMBERS : rollout.stages.flatMap((stage) => stage.updated);
    return MEMBERS.every((name) => (tags[name] === tag) === updated.includes(name)) && { stage: rollout.stage, tags };
  });
}

async function tagsOn(fleet: DemoFleet): Promise<Tags> {
  const storefronts = MEMBERS.map(async (name) => {
    const found = (await fleet.deployments(name)).find(({ metadata }) => metadata.name === 'storefront');
    return [name, found && tagOf(found)];
  });
  return Object.fromEntries(await Promise.all(storefronts));
}

const tagOf = (deployment: KubeObject) =>
  String(valueAt(deployment, ['spec', 'template', 'spec', 'containers', 0, 'image']))
    .split(':')
    .at(-1);

function showTags(tour: Tour, moments: readonly TagsAtMoment[], latest: string): void {
  const cell = (tag = '') => (tag === latest ? state(tag === BAD ? 'bad' : 'good', `${tag} (new)`) : tag);
  const columns = MEMBERS.map((name) => [name, ([, tags]: TagsAtMoment) => cell(tags[name])]);
  tour.print(...table('moment', moments, { Image: ([when]) => when, ...Object.fromEntries(columns) }));
}
