import { isWordForKind } from '../api/kind-words.ts';
import { groupOf, type ResourceRef } from '../api/object.ts';

export function parseObjectName(wanted: string): { kind: string; name: string } {
  const [kind, name, ...rest] = wanted.split('/');
  if (!kind || !name || rest.length) {
    throw new Error('Name the object as KIND/NAME, such as deployment/web, and its namespace with -n.');
  }
  return { kind, name };
}

/** Whether a word such as `deploy`, `Deployment` or `deployments.apps` names an object's kind. */
export function namesKind(word: string, { apiVersion, kind }: ResourceRef): boolean {
  const [noun = '', ...group] = word.toLowerCase().split('.');
  return isWordForKind(noun, kind) && (!group.length || group.join('.') === groupOf(apiVersion));
}
