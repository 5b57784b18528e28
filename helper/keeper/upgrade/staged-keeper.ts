import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { ProcessLock } from '../lock.js'

/** In a failure's marker: the gateway did not answer the trial, and has yet to say if it could have. */
export const UNANSWERED = 'unanswered'

/** Where a new keeper's files wait, beside the installed ones, until it has linked. */
export class StagedKeeper {
  readonly folder: string
  /** Held from the start of a trial until its end. */
  readonly lock: ProcessLock
  readonly script: Place
  readonly program: Place
  /** It is staged beside its settings and keys, where a link program expects to be. */
  readonly link: Place
  readonly version: Place
  readonly trial: string
  /** A copy of the installed link program, while the starter of a trial stands in its place. */
  readonly linkBefore: string

  constructor(readonly home: string) {
    const place = (staged: string, installed: string) => ({
      staged: join(home, staged),
      installed: join(home, installed),
    })
    this.folder = join(home, 'upgrade')
    this.lock = new ProcessLock(join(this.folder, 'owner'))
    this.script = place('upgrade/keeper', 'bin/keeper')
    this.program = place('upgrade/keeper.cjs', 'bin/keeper.cjs')
    this.link = place('link/link-next', 'link/link')
    this.version = place('upgrade/keeper-version', 'link/keeper-version')
    this.trial = join(this.folder, 'trial.cjs')
    this.linkBefore = join(home, 'link/link-before')
  }

  /** While this file exists, that version is not tried. It is in `link`, so enrolling again clears it. */
  failureMarker(hash: string): string {
    return join(this.home, 'link', `keeper-failed-${hash}`)
  }

  clear(): void {
    for (const path of [this.link.staged, this.folder])
      fs.rmSync(path, { recursive: true, force: true })
  }
}

export interface Place {
  staged: string
  installed: string
}

/** These two return only when a power cut can no longer undo them. */
export function writeDurably(path: string, content: string | Buffer): void {
  fs.writeFileSync(path, content, { mode: 0o700, flush: true })
  syncFolderOf(path)
}

export function install({ staged, installed }: Place): void {
  fs.renameSync(staged, installed)
  syncFolderOf(installed)
}

function syncFolderOf(path: string): void {
  const folder = fs.openSync(dirname(path), 'r')
  try {
    fs.fsyncSync(folder)
  } catch {
    // Some file systems cannot sync a folder. The change itself has been made.
  } finally {
    fs.closeSync(folder)
  }
}
