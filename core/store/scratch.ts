import { randomBytes } from 'node:crypto'
import fs from 'node:fs'
import { basename, join } from 'node:path'
import { holdLock } from './sqlite.js'

const NOTE = /^\.scratch-([0-9a-f]{12})(\.lock)?$/

/** Whether this name in the data folder is a scratch folder's note, or its lock. */
export function isScratchNote(name: string): boolean {
  return NOTE.test(name)
}

/**
 * A private folder for a copy of the gateway's data, which must not outlive the command that made it.
 * A link in the data folder notes where it is, and a lock shows that the command still runs.
 */
export class Scratch {
  readonly path: string
  readonly #note: string
  readonly #lock

  constructor(dataDir: string, parent: string) {
    const id = randomBytes(6).toString('hex')
    this.path = join(parent, `.gangway-${id}`)
    this.#note = join(dataDir, `.scratch-${id}`)
    this.#lock = holdLock(`${this.#note}.lock`)
    try {
      fs.symlinkSync(this.path, this.#note)
      fs.mkdirSync(this.path, { mode: 0o700 })
    } catch (error) {
      this.#lock?.close()
      forget(this.#note)
      throw error
    }
  }

  remove(): void {
    this.#lock?.close()
    removeFolder(this.path)
    forget(this.#note)
  }
}

/** Removes the scratch folders of commands that were killed. One that resists is reported, and stays noted. */
export function sweepScratch(dataDir: string, report: (error: unknown) => void): void {
  for (const name of fs.readdirSync(dataDir)) {
    const [, id, isLock] = NOTE.exec(name) ?? []
    if (id === undefined || isLock) continue
    const note = join(dataDir, name)
    try {
      const lock = holdLock(`${note}.lock`)
      if (!lock) continue
      lock.close()
      const path = fs.readlinkSync(note)
      if (basename(path) === `.gangway-${id}`) removeFolder(path)
      forget(note)
    } catch (error) {
      report(error)
    }
  }
}

/** A `tar` that has just been killed may still add a file. */
function removeFolder(path: string): void {
  fs.rmSync(path, { recursive: true, force: true, maxRetries: 5 })
}

function forget(note: string): void {
  for (const path of [note, `${note}.lock`]) fs.rmSync(path, { force: true })
}
