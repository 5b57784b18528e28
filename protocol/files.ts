// The files of a computer. Any path may start with `~`; a relative one starts from home.
import type { Readable } from 'node:stream'

export type FileType = 'file' | 'folder' | 'link' | 'other'

export interface Files {
  /** Reads part of an ordinary file. */
  read(path: string, options?: ReadOptions): Promise<FileContent>
  /**
   * Writes a whole file, making missing folders. By default an existing file is `FILE_EXISTS`. It follows
   * a link, and keeps a file's hard links, owner, mode, ACL and extended attributes. It is atomic unless
   * keeping those takes a write in place, and always in Gangway's own folder.
   */
  write(path: string, content: string | Buffer, options?: WriteOptions): Promise<{ path: string }>
  /** Reads a file of any size, as fast as the stream is consumed. Destroy the stream to stop early. */
  readStream(path: string, options?: ReadStreamOptions): Promise<FileStream>
  /**
   * Like `write`, from a stream. If that fails or is cut, the file is left as it was. The source is
   * never destroyed, so that an HTTP request can still be answered.
   */
  writeStream(path: string, source: Readable, options?: WriteStreamOptions): Promise<Written>
  /** One page of a folder's entries, by name. */
  list(path: string, options?: ListOptions): Promise<Listing>
  /**
   * Describes all that matches some globs, in one round trip. A wildcard stands for part of one name;
   * pass a literal path through `escapeGlob`. What does not exist is left out.
   */
  scan(globs: readonly string[], options?: ScanOptions): Promise<ScanEntry[]>
  /** The last records of a JSONL file, read backwards in place. */
  tail(path: string, options: TailOptions): Promise<Tail>
  /**
   * Reports the paths that change in the folders that match some globs, until `signal` aborts or the
   * link ends. A folder is reported itself when watching it begins: look at all of it then.
   */
  watch(
    globs: readonly string[],
    onChange: (paths: string[]) => void,
    signal: AbortSignal,
  ): Promise<void>
  /** Atomic, and replaces `to`. */
  rename(from: string, to: string): Promise<void>
  /** Removes a file if it exists. */
  remove(path: string): Promise<void>
  /** Makes a folder and its parents, if they are missing. */
  makeFolder(path: string): Promise<void>
}

export interface ReadOptions {
  /** A negative offset counts from the end. */
  offset?: number
  /** Default 1 MiB, at most 16 MiB. */
  maxBytes?: number
  /** False refuses a path that is itself a link. */
  followLink?: boolean
  /**
   * Applies the deny list and `allowRead`. Set it for any path that a caller chose. `secrets` applies only
   * the deny list's paths, for a file that the plugin chose but that could be a link to anything.
   */
  guarded?: boolean | 'secrets'
}

export interface FileContent {
  path: string
  /** Of the whole file. */
  size: number
  modifiedAt: string
  offset: number
  data: Buffer
}

export interface ReadStreamOptions extends Pick<ReadOptions, 'guarded'> {
  offset?: number
  /** Default: to the end. */
  length?: number
  signal?: AbortSignal
}

export interface FileStream extends Pick<FileContent, 'path' | 'size' | 'modifiedAt'> {
  /** Opaque. It changes when the file is written or replaced. */
  version: string
  /** It errors, and never just ends, if it is cut, left unread for five minutes, or the file changes. */
  stream: Readable
}

export interface WriteOptions {
  ifExists?: 'fail' | 'overwrite' | 'append'
  /** For a new file. */
  mode?: number
  /** Unless the file now has this hash, the error is `FILE_CHANGED`. `ifExists` then defaults to overwrite. */
  ifSha256?: string
}

export interface WriteStreamOptions extends WriteOptions {
  /** What the content must come to, or nothing is written. */
  size?: number
  sha256?: string
  signal?: AbortSignal
}

export interface Written {
  path: string
  /** The count and the hash of the bytes that this call wrote. */
  bytes: number
  sha256: string
}

export interface ListOptions {
  depth?: number
  limit?: number
  /** The `next` of the page before. */
  after?: string
  /** Names of folders that are listed but not entered. */
  skip?: string[]
  /** Applies `allowRead`. */
  guarded?: boolean
}

export interface FolderEntry {
  /** Relative to the listed folder. */
  name: string
  type: FileType
  size: number
  modifiedAt: string
  /** Where a link points. */
  target?: string
  /** It could not be looked at, or it is a folder whose own entries could not be listed. */
  unreadable?: boolean
  /** A folder that was not entered, because `skip` names it. */
  skipped?: boolean
}

export interface Listing {
  path: string
  entries: FolderEntry[]
  total: number
  next?: string
}

export interface ScanOptions {
  /** As for `read`. A file that is refused has an `error`, and one outside `allowRead` is left out. */
  guarded?: ReadOptions['guarded']
  /** Also return this much of each file's start, as text. */
  headBytes?: number
  /** Also return each file's last records. */
  tail?: Omit<TailOptions, 'before' | 'guarded'>
  /** False reports a link as a link, and does not read it. */
  followLink?: boolean
}

export interface ScanEntry {
  path: string
  type: FileType
  size: number
  modifiedAt: string
  head?: string
  records?: LogRecord[]
  /** Why it could not be read. */
  error?: string
}

export interface TailOptions {
  limit: number
  /** A record's `offset`, or the `start` of the page after. Default: the end of the file. */
  before?: number
  /** Keeps only records with a string that holds this, in any letter case. */
  contains?: string
  /** Longer strings are cut. Default 8,000. Runs of base64 are always left out. */
  maxTextChars?: number
  /** Stops after about this much, even with fewer records than `limit`. Default 64 MiB. */
  maxScanBytes?: number
  /** As for `read`. */
  guarded?: ReadOptions['guarded']
}

export interface LogRecord {
  offset: number
  bytes: number
  /** Absent for a line that is torn, is not JSON, or is over 24 MiB. */
  value?: unknown
  /** The strings in `value` that were cut, if any. Each has `kept` characters and then a mark. */
  cuts?: { path: string[]; kept: number; omitted: number }[]
}

export interface Tail {
  /** Oldest first. */
  records: LogRecord[]
  /** Where reading stopped: 0 once it has reached the top of the file. */
  start: number
  size: number
  modifiedAt: string
}

/** Makes a path safe to use in a glob. */
export function escapeGlob(path: string): string {
  return path.replace(/[\\*?[\]{}()!+@|]/g, '\\$&')
}

export interface ReadPolicy {
  /** Globs. One that matches a folder denies all that is in it. One may start with a `$VARIABLE`. */
  deny: string[]
  /** More globs to deny, for a caller who may read these only masked. */
  logs?: string[]
  /** If set, the only folders that may be entered. */
  allow?: string[]
  /** Also refuses a file that holds a private key, wherever it lies. */
  sniffKeys?: boolean
}
