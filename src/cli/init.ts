import fs from 'node:fs';
import path from 'node:path';
import { Command } from 'commander';
import { GitIdentity } from '../init/identity.ts';
import { proposeSetup, type Setup } from '../init/init.ts';
import { Inventory } from '../init/inventory.ts';
import type { Remarks } from '../init/proposal.ts';
import { type Block, list, paragraph, section, table } from '../report/document.ts';
import { counted, namesText } from '../report/words.ts';
import { folderTree } from '../source/folder.ts';
import { Workspace } from './load.ts';
import { printDocument, withProgress } from './output.ts';

export const command = new Command('init')
  .description('write berth.yaml and Clusters for a repository of Flux, Argo CD, overlays or charts')
  .argument('[path]', 'a folder, in a Git repository or not', '.')
  .option('--from-kubeconfig <file>', 'make a Cluster of each context, with provider, region and zones from its nodes')
  .addHelpText(
    'after',
    `
It overwrites nothing, downloads nothing and writes no credential. If berth.yaml exists, the new one goes to standard
output, and the exit status is 1 unless Clusters were added from a kubeconfig.

Examples:
  berth init
  berth init --from-kubeconfig ~/.kube/config`,
  )
  .action(async (folder, { fromKubeconfig }) => {
    const workspace = await Workspace.open(folder, {});
    const root = await workspace.root();
    const checkout = root === workspace.checkout?.root ? workspace.checkout : undefined;
    const inventory = await Inventory.take(
      folderTree(root),
      checkout?.folder ?? '.',
      await GitIdentity.of(checkout?.root),
    );
    const setup = await withProgress('Following the repository', () => proposeSetup(inventory, fromKubeconfig));
    const {
      existingConfig = fs.lstatSync(path.join(folder, 'berth.yaml'), { throwIfNoEntry: false }) && 'berth.yaml',
    } = setup;
    const remarks = () => [
      ...remarksSection('Not carried over', inventory.notCarried),
      ...remarksSection('To check', inventory.toCheck),
    ];
    if (setup.sources.every(({ refusal }) => refusal) && !fromKubeconfig) {
      printDocument(
        [paragraph(`Nothing in ${folder} can be made a source, so nothing was written.`), ...remarks()],
        process.stderr,
      );
      process.exitCode = 1;
      return;
    }

    // Clusters that only the new berth.yaml would aim at have no place beside the old one.
    const wanted = setup.clusters.filter(({ isFromKubeconfig }) => isFromKubeconfig || !existingConfig);
    const written = [...(existingConfig ? [] : [{ file: 'berth.yaml', text: setup.config }]), ...wanted].filter(
      ({ file, text }) => {
        const isNew = create(folder, file, text);
        if (!isNew) inventory.toCheck.add('These files exist or lie behind a link, and were not written.', file);
        return isNew;
      },
    );
    const wrote = written.length > 0 ? [paragraph('Wrote ', namesText(written.map(({ file }) => file)), '.')] : [];
    if (!existingConfig) {
      return printDocument([...wrote, ...sourcesSection(setup), ...remarks(), paragraph('Next, run berth plan.')]);
    }
    process.stdout.write(setup.config);
    const kept = `${existingConfig} exists, and stays as it is. Copy from standard output, or move it aside and run this again.`;
    printDocument([paragraph(kept), ...wrote, ...remarksSection('To check', inventory.toCheck)], process.stderr);
    if (written.length === 0) process.exitCode = 1;
  });

/** A link in a repository could lead anywhere on this machine, so nothing is written through one. */
function create(folder: string, file: string, text: string): boolean {
  const steps = file.split('/').map((_, index, all) => path.join(folder, ...all.slice(0, index + 1)));
  const found = (step: string) => fs.lstatSync(step, { throwIfNoEntry: false });
  const target = path.join(folder, file);
  if (steps.some((step) => found(step) && (step === target || !found(step)?.isDirectory()))) return false;
  fs.mkdirSync(path.dirname(target), { recursive: true });
  fs.writeFileSync(target, text, { flag: 'wx' });
  return true;
}

function sourcesSection({ sources, madeFrom }: Setup): Block[] {
  const carried = sources.filter(({ refusal }) => !refusal);
  return section(
    `${counted(carried.length, 'source')}, from the ${madeFrom}`,
    table('source', carried, {
      Source: ({ source }) => source.name,
      Reads: ({ source }) => source.path ?? source.charts?.map((chart) => chart.path ?? chart.chart).join(', ') ?? '',
      Clusters: ({ source, proposed }) => (source.clusters ? namesText(proposed.clusters) : 'all'),
      Objects: ({ proposed: { trial } }) => (trial.isRemote ? 'not tried' : String(trial.objects.length)),
    }),
  );
}

function remarksSection(heading: string, remarks: Remarks): Block[] {
  const blocks = remarks
    .list()
    .flatMap(({ sentence, subjects }) => [paragraph(sentence), ...list('name', subjects, String)]);
  return section(heading, blocks);
}
