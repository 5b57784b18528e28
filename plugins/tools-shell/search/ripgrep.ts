// Runs on the computer.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { chmodSync, existsSync } from 'node:fs'
import { text } from 'node:stream/consumers'
import { codeOf, GangwayError } from 'gangway-mcp/program'

/** With these, all that ripgrep can say on stderr is about the pattern: no file's name or contents. */
const QUIET = ['--no-config', '--no-messages', '--no-ignore-messages']

export class Ripgrep {
  /** Whether some file or folder could not be opened. */
  skippedSome = false
  readonly #program: string

  /** `supplied` is the gateway's copy, which was stored without leave to run. */
  constructor(
    supplied: string | undefined,
    private readonly env: NodeJS.ProcessEnv,
    private readonly signal: AbortSignal,
  ) {
    const isThere = supplied !== undefined && existsSync(supplied)
    if (isThere) chmodSync(supplied, 0o700)
    this.#program = isThere ? supplied : 'rg'
  }

  /** Its output, as it comes. Leaving the loop ends the process. */
  async *run(args: string[]): AsyncGenerator<string> {
    const { env, signal } = this
    const child = spawn(this.#program, [...QUIET, ...args], {
      env,
      signal,
      stdio: ['ignore', 'pipe', 'pipe'],
    })
    await once(child, 'spawn').catch((error: unknown) => {
      if (codeOf(error) !== 'ENOENT') throw error
      throw new GangwayError('PROGRAM_MISSING', 'rg is not installed.', '')
    })
    const ended = Promise.all([text(child.stderr), once(child, 'close')])
    ended.catch(() => undefined) // An abort may come after the caller has left the loop.
    try {
      for await (const chunk of child.stdout.setEncoding('utf8')) yield String(chunk)
      const [complaint] = await ended
      this.#judge(child.exitCode, complaint.trim())
    } finally {
      child.kill('SIGKILL')
    }
  }

  #judge(exitCode: number | null, complaint: string): void {
    if (exitCode === 0 || exitCode === 1) return
    if (exitCode !== 2) {
      const problem = 'ripgrep was killed, perhaps for want of memory, so the search is incomplete.'
      throw new GangwayError('FAILED', problem, 'Narrow path or glob.')
    }
    if (complaint === '') {
      this.skippedSome = true
      return
    }
    // Its advice, after the first paragraph, names flags that the tool does not have.
    const problem = `The pattern is not valid: ${complaint.replace(/^rg: |\n\n[^]*/g, '')}\n`
    const fix = 'Correct it, or set literal. A match lies within one line, with no look-around.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, fix)
  }
}
