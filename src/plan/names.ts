import { digest, keyOf, type ResourceRef } from '../api/object.ts';

const LONGEST_NAME = 253;
const DIGEST_LENGTH = 10;
const VALID_PART = /^[a-z0-9](?:[a-z0-9-]*[a-z0-9])?$/;

/** `<name>-<kind>`, as Karmada names a binding, or a form with a digest where that is not a valid name. */
export function bindingName(ref: ResourceRef): string {
  const plain = `${ref.name}-${ref.kind}`.toLowerCase().replaceAll(':', '.');
  const valid = plain.length <= LONGEST_NAME && plain.split('.').every((part) => VALID_PART.test(part));
  return valid ? plain : distinctBindingName(ref);
}

/** A name that no other object's binding has. */
export function distinctBindingName(ref: ResourceRef): string {
  const words = `${ref.name}-${ref.kind}`.toLowerCase().match(/[a-z0-9]+/g) ?? [];
  const stem = words.join('-').slice(0, LONGEST_NAME - DIGEST_LENGTH - 1);
  return `${stem || 'object'}-${digest(keyOf(ref), DIGEST_LENGTH)}`;
}
