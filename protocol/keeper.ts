// What the gateway and a computer say to each other about replacing the keeper.

/** Which keeper and link program these are. Nobody numbers them, so nobody can forget to. */
export interface KeeperVersion {
  /** The version of Gangway that brought them. It tells which of two is newer. */
  release: string
  /** Of their text. It tells whether two differ. */
  hash: string
}

/** The text of `bin/keeper`, `bin/keeper.cjs` and `link/link`. */
export interface KeeperFiles {
  script: string
  program: string
  link: string
}

/** Why a trial failed: the new keeper ended, it did not link in time, or the trial was cut off first. */
export type TrialFailure = 'ended' | 'silent' | 'interrupted'

/** How a computer's keeper stands to the gateway's. `unkept` means that no keeper holds the link. */
export type KeeperState =
  | { state: 'current' | 'trying' | 'unkept' }
  | { state: 'outdated' | 'newer'; release?: string }
  | { state: 'failed'; failure: TrialFailure; marker: string }

/** The text of `link/keeper-version`. Gateways of every version read it, so its form must not change. */
export function formatVersion({ release, hash }: KeeperVersion): string {
  return `${release} ${hash}\n`
}

export function parseVersion(text: string): KeeperVersion | undefined {
  const [, release, hash] = /^(\d\S*) (\w+)/.exec(text) ?? []
  return release && hash ? { release, hash } : undefined
}

/** A pre-release counts as the release that it leads to. */
export function isNewer(release: string, than: string): boolean {
  const numbers = (version: string) => version.replace(/[-+].*/, '')
  return numbers(release).localeCompare(numbers(than), 'en', { numeric: true }) > 0
}
