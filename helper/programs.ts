// Plugins' bundled programs: those that run inside the helper, and those stored for other processes.
import { EventEmitter } from 'node:events'
import * as fs from 'node:fs'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { compileFunction } from 'node:vm'
import type { Program } from '../protocol/commands.js'
import type { InputOf } from '../protocol/operations.js'
import { DAY_MS } from '../protocol/time-units.js'
import { expandGlob } from './files/glob.js'
import { ReadGuard } from './files/read-guard.js'
import { write } from './files/write.js'
import type { RequestContext } from './machine.js'
import { platform } from './platform/index.js'

const GUARD_FRESH_MS = 1000
const UNUSED_MS = 30 * DAY_MS

const loaded = new Map<string, Program>()
/** Emits a program's name, with an error that it threw outside any call. */
const crashes = new EventEmitter().setMaxListeners(0)

/** Fails the calls of the program whose code threw in a callback. False if none did. */
export function blameProgram(error: unknown): boolean {
  const stack = error instanceof Error ? (error.stack ?? '') : ''
  const name = [...loaded.keys()].find((each) => stack.includes(each))
  if (name !== undefined) crashes.emit(name, error)
  return name !== undefined
}

export function load({ name, source }: InputOf<'load'>): void {
  const module: { exports: { run?: Program } } = { exports: {} }
  const define = compileFunction(source, ['module', 'exports', 'require'], { filename: name })
  Reflect.apply(define, module.exports, [module, module.exports, createRequire(process.execPath)])
  if (typeof module.exports.run !== 'function') throw new Error(`${name} does not export run`)
  loaded.set(name, module.exports.run)
}

/** The program's signal also aborts if the call fails, so that a crash leaves nothing running. */
export async function run(request: InputOf<'run'>, context: RequestContext) {
  const over = new AbortController()
  context.signal.addEventListener('abort', () => over.abort())
  context.signal.throwIfAborted()
  let onCrash: (error: unknown) => void = () => undefined
  const crashed = new Promise((_, reject) => crashes.on(request.name, (onCrash = reject)))
  try {
    return await Promise.race([call(request, { ...context, signal: over.signal }), crashed])
  } catch (error) {
    over.abort()
    throw error
  } finally {
    crashes.off(request.name, onCrash)
  }
}

function call({ name, input, policy }: InputOf<'run'>, context: RequestContext) {
  const { machine, signal } = context
  let guard: ReadGuard | undefined
  const checkRead = async (path: string) => {
    // A guard remembers where links led, and a watcher runs for days.
    if (!guard || performance.now() - guard.madeAt > GUARD_FRESH_MS)
      guard = new ReadGuard(policy, machine)
    await guard.check(machine.resolve(path))
  }
  return loaded.get(name)?.(input, {
    signal,
    emit: (event) => void context.emit(event),
    home: machine.home,
    env: machine.env,
    resolve: (path) => machine.resolve(path),
    processes: () => platform.processes(),
    openFiles: (pid) => platform.openFiles(pid),
    inspect: (info, variables) => platform.inspect(info, variables),
    checkRead,
    mayRead: (path) =>
      checkRead(path).then(
        () => true,
        () => false,
      ),
    glob: (pattern) => expandGlob(pattern, machine),
    write: (path, content, options) => write({ ...options, path }, content, context),
  })
}

/** The path of an uploaded program, or null if it is not there. Its time records this use. */
export function findProgram({ name }: { name: string }, { machine }: RequestContext) {
  const path = join(machine.gangwayHome, 'programs', name)
  if (!fs.existsSync(path)) return null
  fs.utimesSync(path, new Date(), new Date())
  return path
}

/** Stores a program and gives its path. Those that have long gone unused are removed. */
export async function placeProgram({ name }: InputOf<'placeProgram'>, context: RequestContext) {
  const folder = join(context.machine.gangwayHome, 'programs')
  const path = join(folder, name)
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 })
  for (const other of fs.readdirSync(folder).map((each) => join(folder, each))) {
    const usedAt = fs.statSync(other, { throwIfNoEntry: false })?.mtimeMs ?? Infinity
    if (Date.now() - usedAt > UNUSED_MS) fs.rmSync(other, { force: true })
  }
  await write({ path, ifExists: 'overwrite', mode: 0o600 }, context.body(), context)
  return path
}
