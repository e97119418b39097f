import fs from 'node:fs';
import path from 'node:path';
import { standIn, TOKEN } from '../forge/stand-in.ts';
import { serve } from '../git/support.ts';
import { scratchRepository } from '../support/files.ts';

export const cluster = (name, region) => ({
  apiVersion: 'cluster.karmada.io/v1alpha1',
  kind: 'Cluster',
  metadata: { name },
  spec: { region },
});

export const deployment = (name, replicas) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name, namespace: 'shop' },
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [{ name, image: 'web:1' }] } },
  },
});

/** Divides the shop's Deployments by weights, such as `{ ash: 1, birch: 2 }`. */
export const policy = (weights) => ({
  apiVersion: 'policy.karmada.io/v1alpha1',
  kind: 'PropagationPolicy',
  metadata: { name: 'shop', namespace: 'shop' },
  spec: {
    resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
    placement: {
      clusterAffinity: { clusterNames: Object.keys(weights) },
      replicaScheduling: {
        replicaSchedulingType: 'Divided',
        replicaDivisionPreference: 'Weighted',
        weightPreference: {
          staticWeightList: Object.entries(weights).map(([name, weight]) => ({
            targetCluster: { clusterNames: [name] },
            weight,
          })),
        },
      },
    },
  },
});

export const FLEET = {
  'clusters.yaml': [cluster('ash', 'eu-west'), cluster('birch', 'us-east')],
  'web.yaml': deployment('web', 6),
  'policy.yaml': policy({ ash: 1, birch: 1 }),
};

/** A real repository over HTTP, and a stand-in for its forge's API. */
export async function hostedFleet(kind, { files = FLEET, app } = {}) {
  const repo = scratchRepository(files);
  const owner = path.join(path.dirname(repo.bare), 'acme');
  fs.mkdirSync(owner);
  fs.symlinkSync(repo.bare, path.join(owner, 'fleet.git'));
  const git = await serve(repo, { token: TOKEN });
  const forge = await standIn(kind, { app });
  repo.git('switch', '-c', 'topic');
  /** Commits to pull request 1. */
  const propose = (changes, message) => {
    const head = repo.commit(changes, message);
    repo.git('push', '--force', 'origin', `HEAD:refs/${kind === 'gitlab' ? 'merge-requests' : 'pull'}/1/head`);
    forge.pulls.set(1, { open: true, base: 'main', head });
    return head;
  };
  /** Puts a commit in GitHub's merge queue. The event is as octokit/webhooks' schema for `merge_group` has it. */
  const enqueue = (changes) => {
    const [head, head_ref] = [repo.commit(changes), 'refs/heads/gh-readonly-queue/main/pr-1-0a1b2c'];
    repo.git('push', '--force', 'origin', `HEAD:${head_ref}`);
    const merge_group = { head_sha: head, head_ref, base_ref: 'refs/heads/main' };
    return { head, event: { action: 'checks_requested', merge_group } };
  };
  return { repo, git, forge, propose, enqueue, repoUrl: git.url.replace('/fleet.git', '/acme/fleet.git') };
}
