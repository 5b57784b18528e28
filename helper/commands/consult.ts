import { spawn } from 'node:child_process'
import { Semaphore } from 'async-mutex'
import pTimeout from 'p-timeout'
import { cancelled, GangwayError } from '../../protocol/errors.js'
import type { InputOf } from '../../protocol/operations.js'
import { onLines } from '../../protocol/wire.js'
import type { RequestContext } from '../machine.js'
import { signalProcess } from './process-tree.js'
import { failedStart, type Prepared } from './supervise.js'

const IDLE_MS = 10 * 60_000
const MAX_COPIES = 4
const MAX_ANSWER_CHARS = 32 * 1024 * 1024
const STDERR_KEPT = 500

/** The copies of each program. A slow question holds up no other, and one copy stays afterwards. */
const pools = new Map<string, { copies: Semaphore; idle?: Worker }>()

/** Gives a program one line and returns its answer. The program is kept for the next question. */
export function consult(question: InputOf<'consult'>, { machine, signal }: RequestContext) {
  const key = JSON.stringify(question.argv)
  const pool = pools.get(key) ?? { copies: new Semaphore(MAX_COPIES) }
  pools.set(key, pool)
  return pool.copies.runExclusive(async () => {
    const worker = pool.idle?.isAlive ? pool.idle : new Worker(machine.prepare(question))
    pool.idle = undefined
    const answer = await worker.ask(question, signal)
    pools.get(key)?.idle?.end()
    pool.idle = worker
    return answer
  })
}

class Worker {
  isAlive = true
  readonly #child
  #stderr = ''
  #answerChars = 0
  #idleTimer: NodeJS.Timeout | undefined
  #asked: { resolve: (answer: string) => void; reject: (error: Error) => void } | undefined

  constructor({ argv: [program = '', ...args], cwd, env }: Prepared) {
    const child = (this.#child = spawn(program, args, { cwd, env, detached: true }))
    if (child.pid === undefined) return
    child.stdin.on('error', () => undefined)
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT)
    })
    // A line that nobody asked for could be taken for the answer to the next question.
    onLines(child.stdout, (answer) => {
      if (this.#asked) this.#asked.resolve(answer)
      else this.end()
      this.#asked = undefined
    })
    child.stdout.on('data', (text: string) => {
      if ((this.#answerChars += text.length) > MAX_ANSWER_CHARS) this.end('its answer is too long')
    })
    child.on('exit', () => (this.isAlive = false))
    child.on('close', () => this.end(this.#stderr.trim().split('\n').at(-1)))
  }

  async ask({ line, timeoutMs }: InputOf<'consult'>, signal: AbortSignal): Promise<string> {
    if (this.#child.pid === undefined) return failedStart(this.#child)
    clearTimeout(this.#idleTimer)
    this.#stderr = ''
    this.#answerChars = 0
    const answer = new Promise<string>((resolve, reject) => (this.#asked = { resolve, reject }))
    if (!signal.aborted) this.#child.stdin.write(`${line}\n`)
    await pTimeout(answer, { milliseconds: timeoutMs, signal }).then(
      () => (this.#idleTimer = setTimeout(() => this.end(), IDLE_MS)),
      () => this.end('it took too long'),
    )
    return signal.aborted ? Promise.reject(cancelled()) : answer
  }

  end(why?: string): void {
    clearTimeout(this.#idleTimer)
    if (this.isAlive && this.#child.pid) signalProcess(-this.#child.pid, 'SIGKILL')
    this.isAlive = false
    const problem = `${this.#child.spawnfile} gave no answer: ${why || 'it ended'}.`
    this.#asked?.reject(new GangwayError('FAILED', problem, 'Try again, or call status.'))
  }
}
