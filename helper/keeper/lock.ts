import { lstatSync, readlinkSync, renameSync, rmSync, statSync, symlinkSync } from 'node:fs'
import { dirname } from 'node:path'
import { codeOf } from '../../protocol/errors.js'
import { findNamed, nameProcess } from '../commands/process-tree.js'

/**
 * A lock that dies with its process, without flock. It is a symbolic link, which only one can make and
 * which fits on a full disk. Its target names the holder and the folder, so a copy of it holds nothing.
 */
export class ProcessLock {
  constructor(private readonly path: string) {}

  /** The pid of the living process that holds it. */
  holder(): number | undefined {
    // On macOS a process's name has spaces of its own.
    const [folder, ...name] = this.#read()?.split(' ') ?? []
    return name.length > 0 && folder === this.#folderId() ? findNamed(name.join(' ')) : undefined
  }

  tryTake(): boolean {
    const stale = this.#read()
    if (this.holder() !== undefined) return false
    if (stale !== undefined && stale === this.#read()) rmSync(this.path, { force: true })
    try {
      symlinkSync(this.#ownName(), this.path)
      return true
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return false
      throw error
    }
  }

  /** Takes it from whoever holds it, with no moment in which it is free. */
  seize(): void {
    const made = `${this.path}.new`
    rmSync(made, { force: true })
    symlinkSync(this.#ownName(), made)
    renameSync(made, this.path)
  }

  #ownName(): string {
    return `${this.#folderId()} ${nameProcess(process.pid)}`
  }

  #read(): string | undefined {
    return lstatSync(this.path, { throwIfNoEntry: false }) && readlinkSync(this.path)
  }

  #folderId(): string {
    return statSync(dirname(this.path)).ino.toString(36)
  }
}
