import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { Readable, Writable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { stripVTControlCharacters } from 'node:util'
import { ndJsonStream, type Stream } from '@agentclientprotocol/sdk'

const STDERR_KEPT = 1500
const LAST_OUTPUT_MS = 500
const STOP_GRACE_MS = 2000
const STOP_POLL_MS = 20

/** The agent as a process: its pipes, its stderr and its exit. */
export class AgentProcess {
  readonly stream: Stream
  /** Resolves to how it ended, in words that follow "The agent". */
  readonly ended: Promise<string>
  readonly #child: ChildProcessWithoutNullStreams
  #stderr = ''

  constructor([program = '', ...args]: readonly string[], cwd: string) {
    // In a group of its own, so that a wrapper such as npx is stopped along with what it started.
    const child = (this.#child = spawn(program, args, { cwd, detached: true }))
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT)
    })
    this.stream = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout))
    this.ended = new Promise((resolve) => {
      const report = (status: number | null, signal: string | null) =>
        resolve(status === null ? `was ended by ${String(signal)}` : `exited with status ${status}`)
      child.on('error', ({ message }) =>
        resolve(`could not be started (${message}). Check the command option of tools-coordinator`),
      )
      child.on('close', report)
      // A child that it left behind may hold the pipes open for ever.
      child.on('exit', (status, signal) => setTimeout(report, LAST_OUTPUT_MS, status, signal))
    })
  }

  get running(): boolean {
    const { pid, exitCode, signalCode } = this.#child
    return pid !== undefined && exitCode === null && signalCode === null
  }

  /** The end of what it has written to stderr, which often holds the real reason for a failure. */
  get stderrTail(): string {
    return stripVTControlCharacters(this.#stderr).trim()
  }

  clearStderr(): void {
    this.#stderr = ''
  }

  /** Waits for its whole group: an adapter ends before its agent, which may still hold the session's lock. */
  async stop(): Promise<void> {
    const { pid } = this.#child
    if (!this.running || pid === undefined) return
    for (const signal of ['SIGTERM', 'SIGKILL']) {
      if (!signalGroup(pid, signal)) return
      const endsAt = performance.now() + STOP_GRACE_MS
      while (signalGroup(pid, 0) && performance.now() < endsAt) await sleep(STOP_POLL_MS)
    }
  }
}

/** False if no process is left in it. */
function signalGroup(leader: number, signal: string | 0): boolean {
  try {
    return process.kill(-leader, signal)
  } catch {
    return false
  }
}
