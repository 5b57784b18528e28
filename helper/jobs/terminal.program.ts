// The runner loads this only for a job that wants a terminal, for the emulator is slow to load.
import { randomUUID } from 'node:crypto'
import { chmodSync, cpSync, existsSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import pTimeout from 'p-timeout'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import type { PtyPlaces } from '../../protocol/jobs.js'
import { awaitExit, type Exit, type Supervision } from '../commands/supervise.js'
import { TREE_VARIABLE } from '../platform/platform.js'
import type { JobFolder } from './folder.js'
import { Screen, SIZE } from './screen.js'

const SNAPSHOT_MS = 100
const LAST_OUTPUT_MS = 1000
const MAX_UNDRAWN_BYTES = 256 * 1024
const EXIT_OSC = 7420

/**
 * node-pty drops what is still unread when its program exits. So a shell stays behind, and reports the
 * exit status through the terminal itself, where it comes after all of the output.
 */
const WRAPPER = `token=$1; shift; trap : INT; "$@"; printf '\\033]${EXIT_OSC};%s;%s\\007' "$token" $?; exec sleep 600`

/** The little that is used of node-pty, which may be missing where this is compiled. */
interface NodePty {
  spawn(
    program: string,
    args: string[],
    options: object,
  ): {
    pid: number
    onData(listener: (chunk: Buffer) => void): void
    onExit(listener: (exit: { exitCode: number; signal?: number }) => void): void
    write(text: string): void
    pause(): void
    resume(): void
    kill(signal: string): void
  }
}

/** Like `supervise`, but the job's stdout is the text that a terminal shows. */
export async function superviseInTerminal(
  options: Supervision,
  places: PtyPlaces,
  folder: JobFolder,
): Promise<Exit> {
  const { argv, cwd, mark } = options
  const token = randomUUID()
  const env = { ...options.env, [TREE_VARIABLE]: mark }
  const settings = { ...SIZE, name: 'xterm-256color', cwd, env, encoding: null }
  const nodePty = loadPty(places, join(folder.path, 'pty'))
  const started = performance.now()
  const pty = nodePty.spawn('/bin/sh', ['-c', WRAPPER, 'sh', token, ...argv], settings)
  options.onStart?.(pty.pid)

  const screen = new Screen((text) => folder.stdout.append(Buffer.from(text)))
  let undrawn = 0
  let snapshot: NodeJS.Timeout | undefined
  pty.onData((chunk) => {
    if ((undrawn += chunk.length) > MAX_UNDRAWN_BYTES) pty.pause()
    void screen.write(chunk).then(() => {
      if ((undrawn -= chunk.length) === 0) pty.resume()
      snapshot ??= setTimeout(() => {
        snapshot = undefined
        saveScreen(folder.screen, screen.text())
      }, SNAPSHOT_MS)
    })
  })
  // A program may ask where the cursor is, and wait for the answer.
  screen.terminal.onData((answer) => pty.write(answer))
  if (options.stdin !== undefined) pty.write(options.stdin)

  let exitCode = 0
  const exited = new Promise<void>((resolve) => {
    screen.terminal.parser.registerOscHandler(EXIT_OSC, (text) => {
      if (!text.startsWith(`${token};`)) return true
      exitCode = Number(text.slice(token.length + 1))
      resolve()
      return true
    })
    pty.onExit((exit) => {
      exitCode = exit.signal ? 128 + exit.signal : exit.exitCode
      resolve()
    })
  })
  const ending = await awaitExit({ pid: pty.pid, started }, exited, options)
  const result = { ...ending, exitCode }
  await pTimeout(exited, { milliseconds: LAST_OUTPUT_MS, fallback: () => undefined })
  await screen.write(Buffer.alloc(0))
  clearTimeout(snapshot)
  rmSync(folder.screen, { force: true })
  folder.stdout.append(Buffer.from(screen.text()))
  if (ending.state === 'done') pty.kill('SIGKILL')
  return result
}

function loadPty({ supplied, installed, fix }: PtyPlaces, scratch: string): NodePty {
  let problem = 'tty needs node-pty, which is not installed on the computer.'
  // The gateway's copy arrives as loose files. A Mac runs one of them later, so they stay until exit.
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }))
  for (const [name, file] of Object.entries(supplied)) {
    cpSync(file, join(scratch, name))
    chmodSync(join(scratch, name), 0o700)
  }
  for (const path of [join(scratch, 'lib'), installed].filter((each) => existsSync(each))) {
    try {
      return createRequire(path)(path) as NodePty
    } catch (error) {
      const [cause] = messageOf(error).split('\n')
      problem = `tty needs node-pty, which does not load on the computer (${cause ?? ''}).`
    }
  }
  throw new GangwayError('PROGRAM_MISSING', problem, fix)
}

function saveScreen(path: string, text: string): void {
  try {
    writeFileSync(`${path}.new`, text, { mode: 0o600 })
    renameSync(`${path}.new`, path)
  } catch {
    // It is only a preview, and the text still reaches the log.
  }
}
