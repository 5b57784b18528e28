import type { ProcessDetails, ProcessInfo } from '../../protocol/commands.js'

/** Set for a command and inherited by all it starts. It finds children that daemonised. */
export const TREE_VARIABLE = 'GANGWAY_TREE'

export interface TreeEntry extends Pick<ProcessInfo, 'pid' | 'parent' | 'startedAt'> {
  /** The leader of its session or, where sessions cannot be seen, of its group. */
  leader: number
  /** Its value of `TREE_VARIABLE`. */
  mark?: string
}

/** All that the helper does differently on Linux and on macOS. Lists of processes leave out zombies. */
export interface Platform {
  /** Whether two paths that differ only in letter case may name one file. */
  ignoresCase: boolean
  /** Added to the fix for `EPERM`. */
  deniedAdvice: string
  processes(): Promise<ProcessInfo[]>
  treeEntries(): Promise<TreeEntry[]>
  /**
   * What tells a living process from any other that has its pid, even after a reboot; undefined if there
   * is none. It is stored with jobs, so its form must not change.
   */
  birthOf(pid: number): string | undefined
  /** Whether a process is ours to signal, and finds at `path` the folder that we do. One in a container may not. */
  sharesFolder(pid: number, path: string): boolean
  openFiles(pid: number): Promise<string[]>
  inspect(process: ProcessInfo, variables: readonly string[]): Promise<ProcessDetails>
  /** The real path of a file that this process opened as `path`, or undefined if that cannot be told. */
  realPathOfOpen(fd: number, path: string): string | undefined
}

/** Some variables, out of `NAME=value` entries. With no entries at all, the environment is hidden. */
export function pickVariables(entries: readonly string[], names: readonly string[]) {
  if (!entries.some(Boolean)) return undefined
  const valueOf = (name: string) =>
    entries.find((entry) => entry.startsWith(`${name}=`))?.slice(name.length + 1)
  return Object.fromEntries(names.map((name) => [name, valueOf(name)]))
}

/** False for a pid that is not in use. Another user's process is none of ours either. */
export function maySignal(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}
