import { setTimeout as sleep } from 'node:timers/promises';
import { standInKubelet } from '../../src/sandbox/kubelet.ts';
import { startSandbox } from '../../src/sandbox/sandbox.ts';
import { until } from '../../src/sandbox/until.ts';
import { startDaemon, statusOf } from '../e2e/daemon.ts';
import { scratchRepository, writeFiles } from '../support/files.ts';
import { serveGit } from '../support/git-server.ts';
import { Auditor } from './auditor.ts';
import { FOLDERS, MEMBERS, Model, randomFrom } from './model.ts';
import { Witness } from './witness.ts';

const FAULTS_BETWEEN_CHECKPOINTS = 20;
const CONVERGE_MS = 120_000;
const BROKEN = 'apiVersion: v1\nkind: ConfigMap\n metadata: {}\n';

const removing = (paths) => Object.fromEntries(paths.map((path) => [path, null]));

/** The mean of each half of the samples. */
function halves(samples, field) {
  const middle = Math.floor(samples.length / 2);
  const mean = (some) => Math.round((10 * some.reduce((sum, one) => sum + one[field], 0)) / some.length) / 10;
  return [mean(samples.slice(0, middle)), mean(samples.slice(middle))];
}

/** Throws random faults at a real daemon. `calm` more faults follow that spare the process, to show its memory. */
export async function soak({ seed, faults, calm = 0, log = () => {} }) {
  const random = randomFrom(seed);
  const model = new Model(random);
  const sandbox = await startSandbox(['hub', ...MEMBERS]);
  const { servers } = sandbox;
  const witness = new Witness();
  const kubelets = MEMBERS.map((name) => standInKubelet(servers[name], witness.on(name)));
  const auditor = new Auditor(servers);
  const repo = scratchRepository();
  const git = await serveGit(repo.bare);
  const flags = ['--repo', git.url, '--kubeconfig', servers.hub.kubeconfig, '--members', sandbox.kubeconfig(MEMBERS)];
  const start = (stateDir) => startDaemon([...flags, '--interval', '250ms', '--lease-duration', '2s'], { stateDir });
  let daemon;
  let head;
  let restarting;
  let rollbacks = 0;

  const push = (before = () => {}) => {
    writeFiles(repo.work, removing([...FOLDERS, 'broken.yaml']));
    repo.commit(model.files());
    before();
    auditor.follow(model.expected(), model.ceilings());
    head = repo.push({});
  };
  const change = () => {
    for (let count = 1 + random.below(3); count > 0; count--) model.change();
  };
  const serversUp = async () => {
    await restarting?.done;
    restarting = undefined;
  };
  const FAULTS = {
    push: () => {
      change();
      push();
    },
    'force-push': () => {
      change();
      push(() => repo.git('reset', '-q', '--hard', repo.git('commit-tree', '-m', 'Rewritten', 'HEAD^{tree}')));
    },
    'bad commit': () => repo.push({ ...removing(model.droppable(FOLDERS)), 'broken.yaml': BROKEN }),
    'broken tenant': () => {
      FAULTS.push();
      repo.push({ ...removing(model.droppable(['team'])), 'team/broken.yaml': BROKEN });
    },
    'bad release': () => {
      model.release(model.staged, true);
      push();
    },
    'daemon kill': async () => {
      FAULTS.push();
      await sleep(random.below(500));
      await daemon.kill();
      daemon = start(random.below(2) ? daemon.stateDir : undefined);
      await sleep(random.below(5000));
    },
    'API server restart': async () => {
      await serversUp();
      const name = random.pick(['hub', ...MEMBERS]);
      FAULTS.push();
      await sleep(random.below(400));
      await servers[name].kill();
      restarting = { name, done: servers[name].start() };
    },
    'Git outage': async () => {
      await git.down();
      FAULTS.push();
      await sleep(random.below(1000));
      await git.up();
    },
  };

  const audit = (members) => {
    if (witness.broken) throw new Error(witness.broken);
    return auditor.check(members);
  };
  const converge = async () => {
    await serversUp();
    if (model.staged.isBad) {
      push();
      const isBack = ({ revision, rollouts }) => revision === head && rollouts[0].state === 'RolledBack';
      await until('a rollback', () => isBack(statusOf(repo)), CONVERGE_MS);
      rollbacks++;
      model.release(model.staged);
    }
    push();
    let differences = [];
    const deadline = Date.now() + CONVERGE_MS;
    const isDone = () => daemon.logged('delivered', { revision: head }).length > 0 && differences.length === 0;
    do {
      await sleep(100);
      differences = await audit();
      if (Date.now() > deadline)
        throw new Error(`No convergence on ${head}: ${differences.join('; ')}\n${daemon.output().slice(-5000)}`);
    } while (!isDone());
    auditor.settled();
    await until('the status of the last commit', () => statusOf(repo).revision === head, CONVERGE_MS);
  };
  const memory = async () => {
    const metrics = await (await daemon.get('/metrics')).text();
    const mebibytes = (name) => Math.round(Number(new RegExp(`^${name} (\\S+)`, 'm').exec(metrics)[1]) / 2 ** 20);
    return {
      residentMiB: mebibytes('process_resident_memory_bytes'),
      heapMiB: mebibytes('nodejs_heap_size_used_bytes'),
    };
  };

  const counts = Object.fromEntries(Object.keys(FAULTS).map((name) => [name, 0]));
  const inject = async (total, names) => {
    const [samples, started] = [[], Date.now()];
    let deck = [];
    for (let done = 1; done <= total; done++) {
      // Dealt from a deck, so that even a short run meets every kind.
      if (deck.length === 0) deck = [...names];
      const [name] = deck.splice(random.below(deck.length), 1);
      log(`${done}/${total} ${name}`);
      counts[name]++;
      await FAULTS[name]();
      await sleep(random.below(600));
      await audit(MEMBERS.filter((member) => member !== restarting?.name));
      if (done % FAULTS_BETWEEN_CHECKPOINTS > 0 && done < total) continue;
      await converge();
      samples.push({ ...(await memory()), minute: Math.round((Date.now() - started) / 6000) / 10 });
      log(JSON.stringify(samples.at(-1)));
    }
    return samples;
  };

  try {
    await auditor.plantForeignObjects();
    push();
    daemon = start();
    await converge();
    const names = [...Object.keys(FAULTS), 'push', 'push'];
    await inject(faults, names);
    const samples = await inject(
      calm,
      names.filter((name) => name !== 'daemon kill'),
    );
    return {
      counts,
      uidChecks: auditor.checks,
      jobRuns: witness.runs.size,
      badCanaries: witness.badCanaries.size,
      rollbacks,
      copies: model.expected().size,
      ...(samples.length > 1 && {
        calmMinutes: samples.at(-1).minute,
        halves: { residentMiB: halves(samples, 'residentMiB'), heapMiB: halves(samples, 'heapMiB') },
      }),
    };
  } finally {
    await Promise.all([
      daemon?.kill(),
      git.close(),
      ...kubelets.map((kubelet) => kubelet.stop()),
      restarting?.done.catch(() => {}),
    ]);
    await sandbox.stop();
  }
}
