import { printable } from '../../report/document.ts';
import type { PageRollout, PageStage } from '../../report/page/data.ts';
import { Blocks, Folded } from './blocks.tsx';
import { linkTo } from './route.ts';
import { StateBadge } from './text.tsx';

function Stage({ name, state, clusters, updated }: PageStage) {
  return (
    <li class={`stage ${state.tone}`}>
      <div class="heading">
        <strong>{printable(name)}</strong> <StateBadge {...state} />
      </div>
      <small>{clusters.length ? `${updated.length} of ${clusters.length} have this version` : 'No cluster'}</small>
      <div class="chips">
        <Folded items={clusters} first={12}>
          {(shown) =>
            shown.map((cluster) => (
              <a
                key={cluster}
                class={updated.includes(cluster) ? 'chip updated' : 'chip'}
                href={linkTo({ view: 'objects', cluster })}
                title={updated.includes(cluster) ? 'Has this version' : 'Does not have this version'}
              >
                <span aria-hidden="true">{updated.includes(cluster) ? '●' : '○'}</span> {printable(cluster)}
              </a>
            ))
          }
        </Folded>
      </div>
    </li>
  );
}

export function RolloutCards({ rollouts, first }: { rollouts: readonly PageRollout[]; first: number }) {
  return (
    <Folded items={rollouts} first={first}>
      {(shown) =>
        shown.map(({ name, state, blocks, stages }) => (
          <article key={name} class="rollout panel">
            <h3 class="heading">
              <a href={linkTo({ view: 'rollouts', q: name })}>{printable(name)}</a> <StateBadge {...state} />
            </h3>
            <Blocks blocks={blocks} />
            <ol class="stages">
              {stages.map((stage) => (
                <Stage key={stage.name} {...stage} />
              ))}
            </ol>
          </article>
        ))
      }
    </Folded>
  );
}
