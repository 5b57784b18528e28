import { createHash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import { basename } from 'node:path'
import type { RunOptions } from '../../protocol/commands.js'
import { GangwayError, RETRY_OR_STATUS } from '../../protocol/errors.js'
import type { ReadPolicy } from '../../protocol/files.js'
import type { Computer } from './computer.js'
import { filesHandle } from './files.js'
import type { Connection, Link } from './link.js'
import type { Request } from './session.js'

const DEFAULT_TIMEOUT_MS = 45_000
/** Time for a busy helper to start a command, end its tree and answer. Pings notice a dead one sooner. */
export const EXEC_GRACE_MS = 30_000
const acts = true

export interface HandleParts {
  link: Link
  /** Like `link.connect`, with an error worded for the caller. */
  connect: () => Promise<Connection>
  readPolicy: () => ReadPolicy
  /** Stops commands and long reads, unless they are given a signal of their own. */
  signal?: AbortSignal
  onTransfer?: () => void
}

const requests = new WeakMap<Computer, Request>()
const uploads = new Map<string, { name: string; content: Buffer }>()

/** All of the helper's operations, for core. They are kept off `Computer`, which plugins see. */
export function helperOf(computer: Computer): Request {
  const request = requests.get(computer)
  if (!request) throw new TypeError('This is not a computer that the gateway handed out')
  return request
}

/** A `Computer` whose methods are requests to the helper. */
export function computerHandle(parts: HandleParts): Computer {
  const { link, connect } = parts
  const request: Request = async (name, input, options) =>
    (await connect()).session.request(name, input, { ...options, onTransfer: parts.onTransfer })
  const computer: Computer = {
    name: link.name,
    get online() {
      return link.current !== undefined
    },
    get lastSeenAt() {
      return link.lastSeenAt
    },
    files: filesHandle(request, parts.readPolicy, parts.signal),
    facts: async () => (await connect()).facts,
    exec(argv, { signal = parts.signal, timeoutMs = DEFAULT_TIMEOUT_MS, ...options } = {}) {
      const deadlineMs = timeoutMs + EXEC_GRACE_MS
      return request('exec', { ...options, argv, timeoutMs }, { signal, deadlineMs, acts })
    },
    run: (program, input, options = {}) => run(parts, program, input, options) as Promise<never>,
    processes: () => request('processes', null),
    upload: (file) => upload(request, file),
    detach: (name, argv, options) => request('detach', { ...options, name, argv }, { acts }),
    isDetachedAlive: async (name) => (await request('findDetached', { name })) !== null,
  }
  requests.set(computer, request)
  return computer
}

async function run(parts: HandleParts, file: URL, input: unknown, options: RunOptions) {
  const { signal = parts.signal, timeoutMs = DEFAULT_TIMEOUT_MS, acts } = options
  const { name, content } = readProgram(file)
  const { session } = await parts.connect()
  const loading =
    session.programs.get(name) ?? session.request('load', { name, source: content.toString() })
  session.programs.set(name, loading)
  await loading.catch((error: unknown) => {
    session.programs.delete(name)
    throw error
  })
  const problem = `${basename(file.pathname)} did not finish within ${timeoutMs / 1000} s.`
  const late = () =>
    acts
      ? new GangwayError('OUTCOME_UNKNOWN', problem, 'Check its effects before you repeat it.')
      : new GangwayError('TIMED_OUT', problem, RETRY_OR_STATUS)
  const onEvent = (event: unknown) => options.onEvent?.(event)
  const terms = { signal, deadlineMs: timeoutMs, acts, onEvent, late }
  return session.request('run', { name, input, policy: parts.readPolicy() }, terms)
}

async function upload(request: Request, file: URL): Promise<string> {
  const { name, content } = readProgram(file)
  const found = await request('findProgram', { name })
  return found ?? request('placeProgram', { name }, { body: content })
}

function readProgram(file: URL) {
  const known = uploads.get(file.href)
  if (known) return known
  if (!existsSync(file)) {
    const problem = `A plugin’s program, ${basename(file.pathname)}, is missing on the gateway.`
    throw new GangwayError('FAILED', problem, 'Bundle it, or install the plugin again.')
  }
  const content = readFileSync(file)
  const hash = createHash('sha256').update(content).digest('hex').slice(0, 16)
  const read = { name: `${hash}-${basename(file.pathname)}`, content }
  uploads.set(file.href, read)
  return read
}
