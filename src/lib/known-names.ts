// Each pattern is tried at one place in a text, and looks a bounded distance around it.

/** A whole word or path. One that touches `:`, `@` or `=` is part of a URL or an assignment, and does not match. */
const WORD = /(?<=(?:^|[\s"'`([])([\w./-]{0,600}))([\w./-]{1,600}?)(?=(?::\d+)?[.:]?(?:$|[\s"'`,;)\]]))/y;
/** `Deployment web`, or as an API server says it, `deployments.apps "web"`. */
const AFTER_KIND = /(?<=(?<![\w.-])(\w{1,63})(?:\.[a-z0-9.-]{1,253})? ["`]?)/y;
/** A field of a YAML line, which may be in a diff, or of JSON. */
const AFTER_FIELD = /(?<=(?:^[ +-]{0,80}|")(name|namespace|cluster)"?: ?"?)/my;
/** `on ash`, or `from ash, birch`. */
const AFTER_PREPOSITION = /(?<=\b(?:on|from|each of|[Cc]luster|[Nn]amespace) (?:[a-z0-9-]{1,63}, ){0,20})/y;
/** `ash is not ready`. */
const AS_SUBJECT = /(?<=^|[.;] |fits: )[\w.-]+ (?:is|was|has|does|holds|matches|cannot|became) /y;
const MANIFEST_FILE = /\.(?:ya?ml|json)$/;
const KIND = /^[A-Z][A-Za-z0-9]+$/;

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

/** The names of Kubernetes objects, and the places in a text where a word can only be one of them. */
export class KnownNames {
  /** Each object as `name`, `namespace/name` and `Kind name`. */
  readonly #objects = new Set<string>();
  /** Clusters and namespaces, which messages name without their kind. */
  readonly #places = new Set<string>();
  readonly #kindsByPlural = new Map<string, string>();
  readonly #secretFields = new Set<string>();

  add(kind: string, name: string, namespace = ''): void {
    this.#objects.add(name).add(`${namespace}/${name}`).add(`${kind} ${name}`);
    if (namespace) this.#places.add(namespace);
    if (kind === 'Cluster' || kind === 'Namespace') this.#places.add(name);
    this.#kindsByPlural.set(`${kind.toLowerCase().replace(/s$/, 'se').replace(/y$/, 'ie')}s`, kind);
  }

  /** A Secret may have a key called `name`, and then `name: value` quotes the Secret. */
  excludeField(key: string, value: string): void {
    if (matchAt(AFTER_FIELD, `${key}: `, key.length + 2)) this.#secretFields.add(`${key} ${value}`);
  }

  /** Whether this part of a text lies inside a name that is used as a name. */
  covers(text: string, start: number, end: number): boolean {
    const [, head = '', tail = ''] = matchAt(WORD, text, start) ?? [];
    const part = text.slice(start, end);
    if (part.length > tail.length || part.includes('/')) return false;
    const [word, at] = [head + tail, start - head.length];
    if (MANIFEST_FILE.test(word) && this.#namesFile(head, part, tail.replace(MANIFEST_FILE, ''))) return true;
    const kind = matchAt(AFTER_KIND, text, at)?.[1] ?? '';
    if (word.includes('/')) return this.#isObjectPath(word, kind);
    if (this.#objects.has(`${this.#kindsByPlural.get(kind) ?? kind} ${word}`)) return true;
    const field = matchAt(AFTER_FIELD, text, at)?.[1];
    if (field) return this.#isName(word) && !this.#secretFields.has(`${field} ${word}`);
    if (!this.#places.has(word)) return false;
    return word === text || [AFTER_PREPOSITION, AS_SUBJECT].some((pattern) => matchAt(pattern, text, at));
  }

  #isName(word: string): boolean {
    return this.#objects.has(word) || this.#places.has(word);
  }

  /** Files and folders are called after what is in them. */
  #namesFile(head: string, part: string, tail: string): boolean {
    const segment = `${head.split('/').at(-1)}${tail.split('/')[0]}`;
    return part.length <= tail.length && (this.#isName(part) || this.#isName(segment));
  }

  /** `shop/web`, or `shop/web/Deployment/apps`. With its kind it need not be known: it may be invalid, or removed. */
  #isObjectPath(path: string, kindBefore: string): boolean {
    const [namespace = '', name, kind = kindBefore, ...rest] = path.split('/');
    if (rest.length === 0 && path !== `${namespace}/${name}`) return false;
    const isKnown = this.#objects.has(`${namespace}/${name}`);
    if (rest.length === 0 && isKnown) return true;
    return rest.length <= 1 && KIND.test(kind) && (isKnown || this.#places.has(namespace));
  }
}
