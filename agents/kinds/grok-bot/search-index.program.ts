// Keeps search-index.py running on the computer, because Python takes longer to start than to answer.
import { spawn, type ChildProcessWithoutNullStreams as Child } from 'node:child_process'
import { Semaphore } from 'async-mutex'
import { codeOf, defineProgram, GangwayError, type ProgramContext } from 'gangway-mcp/program'

const IDLE_MS = 10 * 60_000
const MAX_ANSWER_CHARS = 32 * 1024 * 1024
const COMPLAINT_CHARS = 500
/** Each question at work has its own Python, so a slow one holds up no other until all are busy. */
const MOST_PYTHONS = 4

interface Question {
  request: unknown
  timeoutMs: number
}

const turns = new Semaphore(MOST_PYTHONS)
/** The one Python that stays between questions. */
let idle: Child | undefined
let idleTimer: NodeJS.Timeout | undefined

/** The script answers each line of JSON with another, and exits when its input ends. */
export const run = defineProgram((script: string) => ({
  ask(question: Question, context: ProgramContext): Promise<unknown> {
    return turns.runExclusive(() => askOrKill(script, question, context))
  },
}))

/** A Python that failed is never asked again: its late answer could pass for the next. */
async function askOrKill(script: string, question: Question, context: ProgramContext) {
  context.signal.throwIfAborted()
  const isReady = idle?.exitCode === null && idle.signalCode === null
  const python = idle && isReady ? idle : start(script, context)
  idle = undefined
  try {
    const answer = parse(await exchange(python, question, context.signal))
    keep(python)
    return answer
  } catch (error) {
    python.kill('SIGKILL')
    context.signal.throwIfAborted()
    throw codeOf(error) === 'ENOENT' ? failed('python3 was not found') : error
  }
}

function start(script: string, { home, env }: ProgramContext): Child {
  // -I and -S skip the user's packages, and most of Python's start-up with them.
  const python = spawn('python3', ['-I', '-S', '-c', script], { cwd: home, env })
  python.stdin.on('error', () => undefined) // Its ending reports it.
  python.stdout.setEncoding('utf8')
  python.stderr.setEncoding('utf8')
  return python
}

function keep(python: Child | undefined): void {
  idle?.kill('SIGKILL')
  idle = python
  clearTimeout(idleTimer)
  if (python) idleTimer = setTimeout(() => keep(undefined), IDLE_MS)
}

function exchange(python: Child, { request, timeoutMs }: Question, signal: AbortSignal) {
  let [answer, complaint] = ['', '']
  let deadline: NodeJS.Timeout | undefined
  return new Promise<string>((resolve, reject) => {
    const giveUp = (why: string) => reject(failed(`python3 gave no answer: ${why}`))
    deadline = setTimeout(() => giveUp('it took too long'), timeoutMs)
    signal.addEventListener('abort', () => giveUp('it was cancelled'))
    python.on('error', reject)
    python.on('close', () => giveUp(complaint.trim().split('\n').at(-1) || 'it ended'))
    python.stderr.on('data', (text: string) => {
      complaint = (complaint + text).slice(-COMPLAINT_CHARS)
    })
    python.stdout.on('data', (text: string) => {
      answer += text
      if (answer.length > MAX_ANSWER_CHARS) giveUp('its answer is too long')
      else if (text.includes('\n')) resolve(answer)
    })
    python.stdin.write(`${JSON.stringify(request)}\n`)
  }).finally(() => {
    clearTimeout(deadline)
    python.removeAllListeners('error').removeAllListeners('close')
    for (const stream of [python.stdout, python.stderr]) stream.removeAllListeners('data')
  })
}

function parse(answer: string): unknown {
  try {
    return JSON.parse(answer)
  } catch {
    throw failed(`python3 printed: ${answer.slice(0, COMPLAINT_CHARS)}`)
  }
}

/** The gateway adds what this means for the caller. */
function failed(cause: string): GangwayError {
  return new GangwayError('FAILED', cause, '')
}
