import type { KustomizeSettings } from '../../api/build-settings.ts';
import { isSet, listAt, mapAt, setFields } from '../fields.ts';
import { type ApplicationSource, expanded } from './origin.ts';

export async function kustomizeSettings(origin: ApplicationSource): Promise<KustomizeSettings> {
  const { inventory, folder } = origin;
  const fields = mapAt(origin.source, 'kustomize');
  const expandedMap = (field: string) =>
    Object.fromEntries(Object.entries(mapAt(fields, field)).map(([key, value]) => [key, expanded(origin, value)]));
  const pairs = expandedMap('commonLabels');
  const settings = setFields<KustomizeSettings>({
    namespace: fields.namespace,
    namePrefix: fields.namePrefix,
    nameSuffix: fields.nameSuffix,
    components: await inventory.components(folder, fields),
    patches: fields.patches,
    images: await Promise.all(listAt(fields, 'images').map((image) => imageFrom(origin, expanded(origin, image)))),
    replicas: listAt(fields, 'replicas').map((one) => ({ ...mapAt(one), count: Number(mapAt(one).count) })),
    commonLabels: !fields.labelWithoutSelector && pairs,
    labels: fields.labelWithoutSelector &&
      isSet(pairs) && [setFields({ pairs, includeTemplates: fields.labelIncludeTemplates })],
    commonAnnotations: fields.commonAnnotationsEnvsubst ? expandedMap('commonAnnotations') : fields.commonAnnotations,
  });
  return settings ?? {};
}

/** As `kustomize edit set image` reads it: a part given as `*` is that of the folder's own entry. */
async function imageFrom({ inventory, folder }: ApplicationSource, text: string) {
  const [, from, to = '', newTag, digest] = /^(?:([^=]*)=)?(.*?)(?::([^:/@]+))?(?:@(.*))?$/s.exec(text) ?? [];
  const name = from ?? to;
  const own = await inventory.ownImage(folder, name);
  const parts = Object.entries({ name, newName: from && to, newTag, digest });
  return setFields(Object.fromEntries(parts.map(([field, given]) => [field, given === '*' ? own[field] : given])));
}
