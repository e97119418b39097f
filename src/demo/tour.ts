import { spawnSync } from 'node:child_process';
import type { Binding } from '../api/binding.ts';
import { type KubeObject, valueAt } from '../api/object.ts';
import { messageOf } from '../api/problem.ts';
import { type Block, command, note, paragraph, state, strong, type Text, table, title } from '../report/document.ts';
import { isUnderWay } from '../report/rollouts.ts';
import type { Status } from '../report/status-format.ts';
import { shortRevision } from '../report/words.ts';
import type { Poll } from '../sandbox/until.ts';
import type { DaemonProcess } from './daemon.ts';
import { MEMBERS, type MemberName } from './example.ts';
import { type ScratchRepository, STATUS_BRANCH, scratchEnvironment } from './repository.ts';

const STEP_TIMEOUT_MS = 120_000;

/** Replicas by Deployment, then by cluster. */
export type Grid = Record<string, Partial<Record<string, number>>>;

/** Makes changes, waits for the daemon to follow, and shows what came of them. */
export class Tour {
  readonly repository: ScratchRepository;
  #steps = 0;
  #shown?: Grid;

  constructor(
    private readonly daemon: DaemonProcess,
    /** What a member really runs, as opposed to what the daemon reports. */
    private readonly deployments: (member: MemberName) => Promise<KubeObject[]>,
    readonly print: (...blocks: Block[]) => void,
  ) {
    this.repository = daemon.settings.repository;
  }

  step(name: string, ...explanation: Text[]): void {
    this.print(title(`${++this.#steps}. ${name}`), paragraph(...explanation));
  }

  push(message: string): void {
    const revision = this.repository.commit(message);
    this.repository.push();
    this.print(note(`Pushed ${shortRevision(revision)}: ${message}`));
  }

  /** Shows a `berth` command, and runs it in the clone. */
  berth(args: readonly string[], expectedStatus = 0): void {
    this.print(command(`$ berth ${args.join(' ')}`));
    const { status } = spawnSync(process.execPath, [...this.daemon.settings.berth, ...args], {
      cwd: this.repository.work,
      env: scratchEnvironment(),
      stdio: ['ignore', 'inherit', 'inherit'],
    });
    if (status !== expectedStatus) throw new Error(`berth ${args[0]} ended with status ${status}.`);
    this.print();
  }

  /** Waits for a report of the last push that passes a test. */
  async report<T>(what: string, test: (status: Status) => ReturnType<Poll<T>>): Promise<T> {
    const { tip } = this.repository;
    const probe = () => {
      const status = this.repository.status();
      return status.revision === tip && test(status);
    };
    return this.daemon.until<T>(what, probe, STEP_TIMEOUT_MS).catch((error) => {
      if (!this.daemon.running) throw error;
      throw new Error(`${messageOf(error)}\nThe daemon's log ends:\n${this.daemon.tail()}`);
    });
  }

  /** Waits until the last push is reported, and the members run what the report says. */
  async settle(what: string, done: (grid: Grid) => unknown = () => true): Promise<void> {
    await this.report(what, async (status) => {
      const { bindings, healthy, moving, leaving } = status.counts;
      if (status.rollouts?.some(isUnderWay)) return false;
      if (!bindings || moving || leaving) return false;
      if (status.observed && healthy !== bindings) return false;
      const grid = await this.grid();
      return done(grid) && this.#isReported(grid);
    });
  }

  async grid(): Promise<Grid> {
    const grid: Grid = {};
    for (const member of MEMBERS) {
      for (const deployment of await this.deployments(member)) {
        const name = rowOf(deployment.metadata);
        grid[name] = { ...grid[name], [member]: valueAt(deployment, ['spec', 'replicas']) as number };
      }
    }
    return grid;
  }

  /** Prints each member's replicas, marking what differs from the last time. */
  async showReplicas(): Promise<void> {
    const after = await this.grid();
    const before = this.#shown ?? after;
    this.#shown = after;
    const columns = MEMBERS.map((member) => [
      member,
      (name: string) => changeText(before[name]?.[member], after[name]?.[member]),
    ]);
    const names = Object.keys(after).sort();
    this.print(...table('Deployment', names, { Replicas: strong, ...Object.fromEntries(columns) }));
  }

  #isReported(grid: Grid): boolean {
    const bindings = this.repository.published(STATUS_BRANCH, 'bindings') as Binding[];
    return bindings
      .filter(({ spec }) => spec.resource.kind === 'Deployment')
      .every(({ spec: { resource, clusters = [] } }) =>
        MEMBERS.every(
          (member) => grid[rowOf(resource)]?.[member] === clusters.find(({ name }) => name === member)?.replicas,
        ),
      );
  }
}

const rowOf = ({ name, namespace }: { name: string; namespace?: string }) =>
  namespace?.endsWith('-staging') ? `${name} (staging)` : name;

function changeText(before = 0, after = 0): Text {
  if (before === after) return after ? String(after) : '';
  return state(after > before ? 'good' : 'warn', `${before} → ${after}`);
}
