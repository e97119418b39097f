import { z } from 'zod';
import { count, labelSelectorSchema, optionalList, optionalObject, stringMap, strings } from './common.ts';
import { textAt } from './fault.ts';

const text = z.string().optional();
const flag = z.boolean().optional();

/** Fields of a kustomization, under kustomize's own names. Flux and Argo CD both write theirs into the folder's. */
const kustomizeSchema = z.strictObject({
  namespace: text.describe("Replaces every object's namespace, as Flux's targetNamespace does."),
  namePrefix: text,
  nameSuffix: text,
  components: strings.optional().describe("Paths from the source's folder."),
  patches: optionalList({
    patch: text,
    path: text.describe("A patch file, from the source's folder."),
    target: optionalObject({
      group: text,
      version: text,
      kind: text,
      name: text,
      namespace: text,
      labelSelector: text,
      annotationSelector: text,
    }),
    options: optionalObject({ allowNameChange: flag, allowKindChange: flag }),
  }),
  images: optionalList({ name: z.string(), newName: text, newTag: text, digest: text }),
  replicas: optionalList({ name: z.string(), count }),
  labels: optionalList({ pairs: stringMap, includeSelectors: flag, includeTemplates: flag }),
  commonLabels: stringMap.optional().describe('Set on selectors and pod templates too.'),
  commonAnnotations: stringMap.optional(),
  buildMetadata: z.array(z.enum(['originAnnotations', 'transformerAnnotations'])).optional(),
});
export type KustomizeSettings = z.infer<typeof kustomizeSchema>;

const variablesReferenceSchema = z.strictObject({
  kind: z.enum(['ConfigMap', 'Secret']),
  name: z.string(),
  namespace: text.describe('Defaults to any.'),
  source: text.describe('The source that defines it. Defaults to any, and the root.'),
  optional: flag.describe('Go on without it if the repository has none.'),
});
export type VariablesReference = z.infer<typeof variablesReferenceSchema>;

const objectPatternSchema = z.strictObject({
  group: text.describe('An API group, such as argoproj.io.'),
  kind: text,
  namespace: text,
  name: text,
  labelSelector: labelSelectorSchema.optional(),
});
export type ObjectPattern = z.infer<typeof objectPatternSchema>;

/** What a source does to its folder and its objects, in the order in which it is done. */
export const buildSettings = {
  directory: optionalObject({
    recurse: flag.describe('Read subfolders too.'),
    include: text.describe('Only files that match this glob, in which * matches / too.'),
    exclude: text.describe('No files that match this glob.'),
  }).describe('Read plain files and build nothing, as Argo CD does with a directory.'),
  kustomize: kustomizeSchema
    .optional()
    .describe('Build the folder as one kustomization with these fields added, as Flux does. {} adds none.'),
  postBuild: optionalObject({
    substitute: stringMap.optional().describe('Variables. These win over those of substituteFrom.'),
    substituteFrom: z.array(variablesReferenceSchema).optional().describe('In the repository. The last one wins.'),
    substituteStrategy: z.enum(['WithVariables', 'Always']).optional().describe('Always: even with no variables.'),
  }).describe('Fill in variables after the build, as Flux does.'),
  omit: z.array(objectPatternSchema).optional().describe('Objects that are left out.'),
  commonMetadata: optionalObject({ labels: stringMap.optional(), annotations: stringMap.optional() }).describe(
    "Set on each object's own metadata, and not on selectors or pod templates.",
  ),
};

/** Flux's mark for an object that `postBuild` leaves as it is. */
export const optsOutOfPostBuild = (document: unknown): boolean =>
  ['labels', 'annotations'].some(
    (part) => textAt(document, 'metadata', part, 'kustomize.toolkit.fluxcd.io/substitute') === 'disabled',
  );
