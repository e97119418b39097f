import { type Image, isImage, parseImage } from '../../api/image.ts';
import { describe, isRecord, type KubeObject, refOf } from '../../api/object.ts';
import { remembered } from '../../lib/collections.ts';
import { editImage, type ImageEdit } from './overriders.ts';
import type { Chain } from './overrides.ts';
import { pointerOf } from './patch.ts';

const CONTAINER_LISTS = new Set(['containers', 'initContainers', 'ephemeralContainers']);

export interface MissedImage {
  readonly container: string;
  readonly why: string;
}

interface ContainerImage {
  readonly name: string;
  /** The pointer to the list that has it. */
  readonly list: string;
  readonly pointer: string;
  readonly image: Image;
}

/** Looks everywhere, since a custom kind may keep its pods anywhere. */
const imagesIn = remembered((object: KubeObject): ContainerImage[] => {
  const found: ContainerImage[] = [];
  const visit = (value: unknown, path: readonly string[]): void => {
    if (Array.isArray(value) && CONTAINER_LISTS.has(path.at(-1) as string)) {
      const list = pointerOf(path);
      for (const [index, container] of value.entries()) {
        if (!isRecord(container) || typeof container.image !== 'string' || !isImage(container.image)) continue;
        const image = parseImage(container.image);
        found.push({ name: String(container.name), list, pointer: `${list}/${index}/image`, image });
      }
    } else if (typeof value === 'object' && value !== null) {
      for (const [key, child] of Object.entries(value)) if (typeof child === 'object') visit(child, [...path, key]);
    }
  };
  visit(object.spec, ['spec']);
  return found;
});

const editsOf = remembered(({ rules }: Chain) =>
  rules.flatMap(({ policy, overriders }) => (overriders.imageOverrider ?? []).map((edit) => ({ policy, edit }))),
);

export const hasBlanketEdit = remembered((chain: Chain): boolean => editsOf(chain).some(({ edit }) => !edit.predicate));

function partOf({ registry, repository, tag, digest }: Image, { component }: ImageEdit): string {
  return { Registry: registry, Repository: repository, Tag: tag || digest }[component];
}

/** The images that an edit with no predicate leaves as they were, though it was probably meant for them too. */
export function missedImages(
  chain: Chain,
  written: KubeObject,
  rendered: KubeObject,
  podSpecPath: readonly string[] | undefined,
): readonly MissedImage[] {
  const edits = editsOf(chain);
  const reached = podSpecPath && pointerOf([...podSpecPath, 'containers']);
  const before = imagesIn(written);
  const missed = new Map<string, MissedImage>();
  for (const { name, list, pointer, image } of imagesIn(rendered)) {
    if (list === reached) continue;
    const original = before.find((each) => each.list === list && each.name === name)?.image ?? image;
    // A new tag or repository is for one program, and a helper such as busybox is another.
    const isSameProgram =
      !reached || before.some((each) => each.list === reached && each.image.repository === original.repository);
    for (const { policy, edit } of edits) {
      if (edit.predicate || (edit.component !== 'Registry' && !isSameProgram)) continue;
      const part = partOf(image, edit);
      const isCovered =
        part !== partOf(original, edit) ||
        part === partOf(editImage(image, edit), edit) ||
        edits.some(({ edit: other }) => other.component === edit.component && other.predicate?.path === pointer);
      if (isCovered) continue;
      const why = `The ${edit.component} override of ${describe(refOf(policy.object))} does not reach it. Repeat that imageOverrider with predicate: {path: ${pointer}}, in a policy whose objects all have that path.`;
      missed.set(`${pointer} ${edit.component}`, { container: name, why });
    }
  }
  return [...missed.values()];
}
