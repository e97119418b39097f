export interface Image {
  registry: string;
  repository: string;
  tag: string;
  digest: string;
}

const TAG = /^\w[\w.-]{0,127}$/;
const DIGEST = /^[a-z][a-z0-9+._-]*:[0-9a-f]{32,}$/i;
const REGISTRY = /^(?:[a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\])(?::\d+)?$/i;
const PATH_PART = /^[a-z0-9](?:[a-z0-9._-]*[a-z0-9])?$/;

export const isDigest = (text: string): boolean => DIGEST.test(text);

/** Splits `registry/repository:tag@digest`. A part that is left out is empty. Throws on anything else. */
export function parseImage(text: string): Image {
  const [, name = '', tag, digest] = /^([^@]*?)(?::([^:/@]*))?(?:@(.*))?$/s.exec(text) ?? [];
  const [first = '', ...rest] = name.split('/');
  const hasRegistry = rest.length > 0 && (/[.:]/.test(first) || first === 'localhost');
  const path = hasRegistry ? rest : [first, ...rest];
  const valid =
    (!hasRegistry || REGISTRY.test(first)) &&
    path.every((part) => PATH_PART.test(part)) &&
    (tag === undefined || TAG.test(tag)) &&
    (digest === undefined || isDigest(digest));
  if (!valid) throw new Error('not an image reference, such as registry.example/team/app:1.0');
  return { registry: hasRegistry ? first : '', repository: path.join('/'), tag: tag ?? '', digest: digest ?? '' };
}

export function isImage(text: string): boolean {
  try {
    parseImage(text);
    return true;
  } catch {
    return false;
  }
}

export function formatImage({ registry, repository, tag, digest }: Image): string {
  return `${registry && `${registry}/`}${repository}${tag && `:${tag}`}${digest && `@${digest}`}`;
}
