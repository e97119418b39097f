export interface TreeEntry {
  /** From the tree's root, with forward slashes. */
  readonly path: string;
  readonly type: 'file' | 'symlink' | 'submodule';
  /** Differs whenever the content does: a blob id, or a file's size and times. */
  readonly id: string;
  /** In bytes, where it is known without reading. */
  readonly size?: number;
}

/** A folder or a commit, as the reader sees it. */
export interface Tree {
  /** Where the tree lies on this machine, if it is a folder. */
  readonly location?: string;
  list(): Promise<readonly TreeEntry[]>;
  /** A file's bytes, or a symbolic link's target. Links are never followed here. */
  read(entry: TreeEntry): Promise<Uint8Array>;
}
