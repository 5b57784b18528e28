import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process'
import { GangwayError } from '../../protocol/errors.js'
import type { InputOf } from '../../protocol/operations.js'
import { onLines } from '../../protocol/wire.js'
import type { Machine, RequestContext } from '../machine.js'
import { signalProcess } from './process-tree.js'
import { failedStart } from './supervise.js'

const IDLE_MS = 10 * 60_000
const MAX_COPIES = 4
const MAX_ANSWER_CHARS = 32 * 1024 * 1024
const STDERR_KEPT = 500

const pools = new Map<string, Pool>()

/** Gives a program one line and returns its answer. The program is kept for the next question. */
export function consult(question: InputOf<'consult'>, context: RequestContext): Promise<string> {
  const key = JSON.stringify(question.argv)
  const pool = pools.get(key) ?? new Pool()
  pools.set(key, pool)
  return pool.ask(question, context)
}

/** The copies of one program. A slow question holds up no other, and one copy stays when all are done. */
class Pool {
  #idle: Worker | undefined
  #busy = 0
  readonly #waiting: (() => void)[] = []

  async ask({ argv, line, timeoutMs }: InputOf<'consult'>, { machine, signal }: RequestContext) {
    if (this.#busy < MAX_COPIES) this.#busy++
    else await new Promise<void>((resolve) => this.#waiting.push(resolve))
    try {
      const kept = this.#idle
      this.#idle = undefined
      const program = kept?.isAlive ? kept : await Worker.start(argv, machine)
      const answer = await program.ask(line, timeoutMs, signal)
      this.#keep(program)
      return answer
    } finally {
      const next = this.#waiting.shift()
      if (next) next()
      else this.#busy--
    }
  }

  #keep(program: Worker): void {
    this.#idle?.end()
    this.#idle = program
  }
}

class Worker {
  isAlive = true
  #stderr = ''
  #answerChars = 0
  #timer: NodeJS.Timeout | undefined
  #asked: { resolve: (answer: string) => void; reject: (error: Error) => void } | undefined

  private constructor(
    private readonly child: ChildProcessWithoutNullStreams,
    private readonly pid: number,
  ) {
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

  static async start(command: readonly string[], machine: Machine): Promise<Worker> {
    const { argv, cwd, env } = machine.prepare({ argv: command })
    const [program = '', ...args] = argv
    const child = spawn(program, args, { cwd, env, detached: true })
    return new Worker(child, child.pid ?? (await failedStart(child)))
  }

  async ask(line: string, timeoutMs: number, signal: AbortSignal): Promise<string> {
    const cancel = () => this.end('it was cancelled', 'CANCELLED')
    this.#endIn(timeoutMs)
    this.#stderr = ''
    this.#answerChars = 0
    signal.addEventListener('abort', cancel)
    try {
      const answer = await new Promise<string>((resolve, reject) => {
        this.#asked = { resolve, reject }
        if (signal.aborted) cancel()
        else this.child.stdin.write(`${line}\n`)
      })
      this.#endIn(IDLE_MS)
      return answer
    } finally {
      signal.removeEventListener('abort', cancel)
    }
  }

  end(why?: string, code = 'FAILED'): void {
    clearTimeout(this.#timer)
    if (this.isAlive) signalProcess(-this.pid, 'SIGKILL')
    this.isAlive = false
    const problem = `${this.child.spawnfile} gave no answer: ${why || 'it ended'}.`
    this.#asked?.reject(new GangwayError(code, problem, 'Try again, or call status.'))
  }

  #endIn(ms: number): void {
    clearTimeout(this.#timer)
    this.#timer = setTimeout(() => this.end('it took too long'), ms)
  }
}
