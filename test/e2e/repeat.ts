import { setTimeout as sleep } from 'node:timers/promises';

/** Runs `work` again and again until the test ends. As in a controller, a round that fails is left to the next. */
export function repeat(world, work) {
  let isOver = false;
  const loop = (async () => {
    for (; !isOver; await sleep(100)) await work().catch(() => {});
  })();
  world.after(() => {
    isOver = true;
    return loop;
  });
}
