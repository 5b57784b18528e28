// A job on disk: <gangwayHome>/jobs/v1/<id>/. A job may outlive an upgrade of the gateway, so a change
// to this layout, or to that of a log, needs a new version folder and a reader for the old one.
//
//   runner        a link whose target names the process that runs the job, or is `none`
//   helper        if that process is a helper (see attached.ts), a link whose target is its link's id
//   command       a link whose target names the command's first process
//   ending        a link whose target is a `StoredEnding`, as JSON
//   stdout.<n>    the output: see log.ts
//   stderr.<n>
//   screen        what the terminal shows now, if the job has one
import { mkdirSync, readlinkSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { codeOf } from '../../protocol/errors.js'
import type { Ending, Position } from '../../protocol/jobs.js'
import { JobLog } from './log.js'

/** A list, to stay within the 59 bytes that a link holds without a block of the disk. */
type StoredEnding = [Ending['state'], exitCode: number | null, durationMs: number, unsaved: number]

type Fact = 'runner' | 'helper' | 'command' | 'ending'

export function jobsFolder(gangwayHome: string): string {
  return join(gangwayHome, 'jobs', 'v1')
}

export class JobFolder {
  readonly path: string
  readonly screen: string
  /** The title of its runner's process, which still names it if the folder is deleted. */
  readonly runnerTitle: string
  readonly stdout: JobLog
  readonly stderr: JobLog

  constructor(
    gangwayHome: string,
    readonly id: string,
  ) {
    this.path = join(jobsFolder(gangwayHome), id)
    this.screen = join(this.path, 'screen')
    this.runnerTitle = `gangway-${id}`
    this.stdout = new JobLog(this.path, 'stdout')
    this.stderr = new JobLog(this.path, 'stderr')
  }

  /**
   * Records a fact, unless somebody already has. A link appears whole, only the first to make it
   * succeeds, and a short one needs no room on a full disk.
   */
  settle(fact: Fact, value: string): boolean {
    try {
      symlinkSync(value, join(this.path, fact))
      return true
    } catch (error) {
      if (codeOf(error) === 'EEXIST') return false
      throw error
    }
  }

  /** Makes the folder if it is missing, and names its runner unless it has one. */
  claim(runner: string, linkId?: string): boolean {
    mkdirSync(this.path, { recursive: true, mode: 0o700 })
    if (linkId !== undefined) this.settle('helper', linkId)
    return this.settle('runner', runner)
  }

  read(fact: Fact): string | undefined {
    try {
      return readlinkSync(join(this.path, fact))
    } catch (error) {
      if (codeOf(error) === 'ENOENT') return undefined
      throw error
    }
  }

  ending(): Ending | undefined {
    const text = this.read('ending')
    if (text === undefined) return undefined
    const [state, exitCode, durationMs, unsavedBytes] = JSON.parse(text) as StoredEnding
    return { state, exitCode: exitCode ?? undefined, durationMs, unsavedBytes }
  }

  /** Records how the job ended, and returns the ending that stands. */
  end(ending: Ending): Ending {
    const { state, exitCode = null, durationMs, unsavedBytes = 0 } = ending
    const stored: StoredEnding = [state, exitCode, durationMs, unsavedBytes]
    try {
      this.settle('ending', JSON.stringify(stored))
    } catch {
      // With no ending and no runner the job reads as lost, which is all that can then be said.
    }
    return this.ending() ?? ending
  }

  size(): Position {
    return { stdout: this.stdout.size(), stderr: this.stderr.size() }
  }
}
