// Runs the Grok CLI once, on the computer. Its input is an `Order`. It prints a line of progress for
// each thing that Grok does, and last of all an `Outcome`, as one line of JSON.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs'
import { createServer, type Server } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import type { JobScript } from 'gangway-mcp/plugin'
import { fitAnswer } from './long-answers.js'
import type { Request } from './requests.js'
import { progressLine, Stream } from './stream.js'
import type { Outcome } from './outcome.js'

export interface Order extends Request {
  program: string
  sessionId: string
  resume: boolean
  /** Where to save an answer that is too long for a result. */
  answersFolder: string
}

const MAX_PROBLEM_CHARS = 2000

export const run: JobScript = async (input, print) => {
  // The gateway that sent this order also sent this code, so the two agree on its shape.
  const order = JSON.parse(input) as Order
  const note = (text: string) => print(progressLine(text, performance.now()))
  const lock = createServer((socket) => socket.destroy())
  const outcome = (await lockConversation(lock, order.sessionId))
    ? await converse(order, note).catch((error: unknown) => ({ answer: '', error: String(error) }))
    : { answer: '', busy: true }
  lock.close()
  print(JSON.stringify({ version: 1, ...outcome }))
}

async function converse(
  order: Order,
  print: (note: string) => void,
): Promise<Omit<Outcome, 'version'>> {
  print('Waiting for Grok')
  const grok = spawn(order.program, argumentsFor(order), {
    stdio: [namelessFile(order.prompt), 'pipe', 'pipe'],
    // A group of its own, so that it can be stopped even behind a wrapper script.
    detached: true,
  })
  await once(grok, 'spawn')
  const { pid, stdout, stderr } = grok
  if (!pid || !stdout || !stderr) throw new Error('The CLI could not be started.')
  let complaints = ''
  stderr.setEncoding('utf8').on('data', (chunk: string) => {
    complaints = (complaints + chunk).slice(-MAX_PROBLEM_CHARS)
  })
  const stream = new Stream(order)
  createInterface(stdout).on('line', (line) => {
    const note = stream.read(line)
    const isRunning = grok.exitCode === null && grok.signalCode === null
    if (stream.findings.strayTools && isRunning) process.kill(-pid, 'SIGKILL')
    if (note !== undefined) print(note)
  })
  await once(grok, 'close')

  const { answer, error, toolProblem, ...rest } = stream.findings
  return {
    ...rest,
    ...fitAnswer(answer, order.answersFolder),
    error: error?.slice(0, MAX_PROBLEM_CHARS),
    toolProblem: toolProblem?.slice(0, MAX_PROBLEM_CHARS),
    stderr: complaints,
  }
}

function argumentsFor({ sessionId, resume, flags }: Order): string[] {
  return [
    '--prompt-file=/dev/stdin',
    // Without this, a long prompt is cut.
    '--verbatim',
    '--output-format=streaming-json',
    '--no-auto-update',
    resume ? `--resume=${sessionId}` : `--session-id=${sessionId}`,
    ...flags,
  ]
}

/** Locks a conversation against a second run. The kernel frees the lock however the process ends. */
async function lockConversation(lock: Server, sessionId: string): Promise<boolean> {
  return once(lock.listen(`\0gangway-grok-${sessionId}`), 'listening').then(
    () => true,
    (error: unknown) => !(error instanceof Error && 'code' in error && error.code === 'EADDRINUSE'),
  )
}

/** A descriptor of a file with no name, so nothing is left behind. The CLI cannot read a socket. */
function namelessFile(content: string): number {
  const folder = mkdtempSync(join(tmpdir(), 'grok-prompt-'))
  try {
    writeFileSync(join(folder, 'prompt'), content)
    return openSync(join(folder, 'prompt'), 'r')
  } finally {
    rmSync(folder, { recursive: true })
  }
}
