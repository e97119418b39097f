/** What the operator lets a repository do. All of it is off by default, and has to stay off for a pull request. */
export interface ReaderOptions {
  /** Lets kustomize run plugins, which are programs named by the repository. */
  readonly allowExec?: boolean;
  /** Lets kustomize fetch bases and files by URL, and Helm fetch the schemas that a chart refers to. */
  readonly allowRemoteBases?: boolean;
  /** Lets kustomizations and berth.yaml name paths outside the repository. Symbolic links still may not. */
  readonly allowOutside?: boolean;
  /** The folder that keeps downloaded charts. Safe for a pull request. */
  readonly chartCache?: string;
  /**
   * Lets sops use the operator's keys. `try` decrypts what it has a key for, and `decrypt` refuses what it has none
   * for. `verify` refuses the same, and whatever Flux could not decrypt, but leaves the objects encrypted.
   */
  readonly sops?: 'try' | 'decrypt' | 'verify';
}
