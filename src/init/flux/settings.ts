import type { KustomizeSettings } from '../../api/build-settings.ts';
import { textAt } from '../../api/fault.ts';
import { describe, type KubeObject, refOf } from '../../api/object.ts';
import { toYaml } from '../../api/yaml.ts';
import { listAt, mapAt, otherFields, setFields } from '../fields.ts';
import type { Inventory } from '../inventory.ts';
import type { SourceSettings } from '../proposal.ts';

/** `suspend` and `kubeConfig` stop a Kustomization as a whole, and are reported then. */
const DEALT_WITH = `path sourceRef targetNamespace namePrefix nameSuffix components ignoreMissingComponents patches
  patchesStrategicMerge patchesJson6902 images buildMetadata postBuild commonMetadata prune interval retryInterval
  timeout suspend kubeConfig healthCheckExprs dependsOn wait healthChecks`;
const REPLACED_IMAGES =
  "These images replace the kustomization's own entry whole, as in Flux 2.8. If your Flux merges the two, add the rest.";
const CONSEQUENCES = new Map([
  ['serviceAccountName', "Berth applies with its own credentials, so that account's limits no longer hold."],
  ['decryption', "Berth decrypts with sops and the operator's keys."],
  ['force', 'Berth does not delete an object in order to change it.'],
]);

/** What a Kustomization does to its folder. Where its variables are found is not known here. */
export async function settingsOf(
  inventory: Inventory,
  kustomization: KubeObject,
  folder: string,
): Promise<SourceSettings> {
  const spec = mapAt(kustomization, 'spec');
  for (const image of listAt(spec, 'images').map((one) => mapAt(one))) {
    const own = await inventory.ownImage(folder, textAt(image, 'name'));
    const hasVersion = ({ newTag, digest }: typeof own) => !!(newTag || digest);
    if ((own.newName && !image.newName) || (hasVersion(own) && !hasVersion(image))) {
      inventory.toCheck.add(REPLACED_IMAGES, `${describe(refOf(kustomization))} (${image.name})`);
    }
  }
  const kustomize = setFields<KustomizeSettings>({
    namespace: spec.targetNamespace,
    namePrefix: spec.namePrefix,
    nameSuffix: spec.nameSuffix,
    components: await inventory.components(folder, spec),
    patches: [
      ...listAt(spec, 'patchesStrategicMerge').map((patch) => ({ patch: toYaml(patch) })),
      ...listAt(spec, 'patches'),
      ...listAt(spec, 'patchesJson6902').map((one) => ({ ...mapAt(one), patch: toYaml(listAt(one, 'patch')) })),
    ],
    images: listAt(spec, 'images').map((image) => setFields(mapAt(image))),
    buildMetadata: spec.buildMetadata,
  });
  const { substitute, substituteStrategy } = mapAt(spec, 'postBuild');
  const rest = setFields<SourceSettings>({
    postBuild: setFields({ substitute, substituteStrategy }),
    commonMetadata: setFields(mapAt(spec, 'commonMetadata')),
  });
  return { path: inventory.shown(folder), kustomize: kustomize ?? {}, ...rest };
}

/** Lists the fields of a Kustomization that a source has no place for. */
export function noteLostFields({ notCarried }: Inventory, kustomization: KubeObject): void {
  const [spec, subject] = [mapAt(kustomization, 'spec'), describe(refOf(kustomization))];
  if (spec.interval) notCarried.add('interval, retryInterval and timeout: Berth has one --interval for everything.');
  if (spec.prune === false) {
    notCarried.add(
      'prune: false. Berth removes what leaves Git, unless it has berth.dev/on-removal: release.',
      subject,
    );
  }
  for (const field of otherFields(spec, DEALT_WITH)) {
    const detail = textAt(spec, field);
    const consequence = CONSEQUENCES.get(field) ?? 'Berth has no such setting.';
    notCarried.add(`${field}: ${consequence}`, detail ? `${subject} (${detail})` : subject);
  }
}
