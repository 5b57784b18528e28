// `gangway cp`. It calls the same tools as any client, and moves the bytes through their links.
import { createHash } from 'node:crypto'
import { createReadStream, existsSync, statSync } from 'node:fs'
import * as fs from 'node:fs/promises'
import { request, type IncomingMessage, type RequestOptions } from 'node:http'
import { homedir } from 'node:os'
import { basename, dirname, join, resolve } from 'node:path'
import type { Readable } from 'node:stream'
import { json } from 'node:stream/consumers'
import { pipeline } from 'node:stream/promises'
import { SingleBar } from 'cli-progress'
import { GangwayError, Staging, type PluginCommand } from 'gangway-mcp/plugin'
import { codeOf } from 'gangway-mcp/program'
import type { Copied } from './destination.js'
import { formatDigest, parseDigest } from './digest.js'
import { checkSize, formatSize } from './size.js'

/** A link need only last until its transfer begins. */
const expiresMs = 60_000
const POLL_MS = 500
const CHUNKS = { highWaterMark: 512 * 1024 }

type Gateway = Parameters<PluginCommand['run']>[1]

interface Remote {
  computer: string
  path: string
}

interface CopyJob {
  state: string
  fractionDone?: number
  result?: Copied & { note?: string }
  failure?: { code: string; message: string }
}

interface Session extends Gateway {
  ifExists: 'fail' | 'overwrite'
  signal: AbortSignal
  staging: Staging
  /** Shows the fraction that is done. */
  show: (fraction: number) => void
}

export const cp: PluginCommand['run'] = async (options, gateway) => {
  const [from = '', to = ''] = gateway.args
  const interrupt = new AbortController()
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => interrupt.abort())
  const format = '{bar} {percentage}%  {duration_formatted}'
  const marks = { barCompleteChar: '█', barIncompleteChar: '░' }
  const bar = new SingleBar({ format, ...marks, clearOnComplete: true, linewrap: true })
  const ifExists = options.force ? 'overwrite' : 'fail'
  const show = (fraction: number) => bar.update(fraction)
  const staging = new Staging({ folder: join(homedir(), '.gangway/downloads'), owner: 'cp' })

  await staging.recover()
  bar.start(1, 0)
  const copied = await copy(from, to, {
    ...gateway,
    ifExists,
    signal: interrupt.signal,
    show,
    staging,
  })
    .catch((error: unknown) => Promise.reject(explain(error, interrupt.signal)))
    .finally(() => bar.stop())
  const { path, bytes, sha256 } = copied
  if (options.json) gateway.printJson({ path, bytes, sha256 })
  else console.log(`Copied ${formatSize(bytes)} to ${JSON.stringify(path)}. Its hash matches.`)
}

async function copy(from: string, to: string, session: Session): Promise<Copied> {
  const [source, target] = [parseRemote(from), parseRemote(to)]
  if (source && target) return copyBetween(source, target, session)
  if (source) return download(source, resolve(to) + (to.endsWith('/') ? '/' : ''), session)
  if (target) return upload(from, target, session)
  const fix = 'Write one of them as COMPUTER:PATH. `gangway status` lists the computers.'
  throw new GangwayError('INVALID_ARGUMENTS', 'Neither FROM nor TO names a computer.', fix)
}

/** As with scp, a local name with a colon is written `./a:b`. */
function parseRemote(argument: string): Remote | undefined {
  const [, computer, path] = /^([^/:]+):(.*)$/s.exec(argument) ?? []
  return computer === undefined ? undefined : { computer, path: path || '~' }
}

async function copyBetween(source: Remote, target: Remote, session: Session): Promise<Copied> {
  const { call, ifExists, signal } = session
  const ends = { from: source.path, to: target.path, toComputer: target.computer }
  const { job } = await call('copy_file', {
    computer: source.computer,
    ...ends,
    ifExists,
    background: true,
  })
  for (;;) {
    if (signal.aborted) await call('cancel_job', { job })
    const reply: unknown = await call('get_job', { job, waitMs: POLL_MS })
    const { state, fractionDone = 0, result, failure } = reply as CopyJob
    if (state === 'done' && result) return result
    if (failure) throw new GangwayError(failure.code, failure.message)
    if (state !== 'running')
      throw new GangwayError('FAILED', `The copy ended as ${state}.`, result?.note)
    session.show(fractionDone)
  }
}

async function upload(file: string, target: Remote, session: Session): Promise<Copied> {
  const { ifExists, signal } = session
  const stats = await fs.stat(file)
  if (!stats.isFile()) {
    const fix = 'Pack a folder with tar first.'
    throw new GangwayError('INVALID_ARGUMENTS', `${file} is not an ordinary file.`, fix)
  }
  checkSize(stats.size)
  const hash = createHash('sha256')
  await pipeline(createReadStream(file, CHUNKS), hash, { signal })

  // A folder's link takes no hidden file, so the link is made for the file itself.
  const name = basename(file)
  const needsOwnLink = name.startsWith('.') && (await isRemoteFolder(target, session))
  const path = needsOwnLink ? `${target.path}/${name}` : target.path
  const { url } = await session.call('request_file', { ...target, path, ifExists, expiresMs })
  const body = createReadStream(file, CHUNKS)
  const headers = { 'content-length': stats.size, 'repr-digest': formatDigest(hash.digest('hex')) }
  const link = String(url) + encodeURIComponent(name)
  const answer = send(link, { method: 'PUT', headers }, session, body)
  body.on('data', () => session.show(body.bytesRead / stats.size))
  const response = await answer.catch((error: unknown) => {
    if (error instanceof GangwayError || !body.readableEnded) throw error
    const problem = 'The whole file was sent, but no answer came.'
    throw new GangwayError('OUTCOME_UNKNOWN', problem, 'Check whether it arrived.')
  })
  return (await json(response)) as Copied
}

/** Unlike list_dir, request_file is not confined by allowRead. With a final slash it takes only a folder. */
async function isRemoteFolder({ computer, path }: Remote, { call }: Session): Promise<boolean> {
  try {
    await call('request_file', { computer, path: `${path}/`, expiresMs: 1 })
    return true
  } catch (error) {
    if (codeOf(error) === 'NOT_FOUND') return false
    throw error
  }
}

async function download(source: Remote, to: string, session: Session): Promise<Copied> {
  const { ifExists, staging } = session
  const isFolder = to.endsWith('/') || statSync(to, { throwIfNoEntry: false })?.isDirectory()
  const path = isFolder ? join(to, basename(source.path)) : to
  if (ifExists === 'fail' && existsSync(path))
    throw new GangwayError('FILE_EXISTS', `${path} already exists.`, '')
  const existing = statSync(path, { throwIfNoEntry: false })
  if (existing && !existing.isFile())
    throw new GangwayError('INVALID_ARGUMENTS', `${path} is not an ordinary file.`, 'Name another.')
  const real = existing ? await fs.realpath(path) : path
  await fs.access(dirname(real), fs.constants.W_OK)

  const { url, size } = await session.call('share_file', { ...source, expiresMs })
  const response = await send(
    String(url),
    { headers: { 'want-repr-digest': 'sha-256=1' } },
    session,
  )
  const fill = async (file: fs.FileHandle) => {
    const hash = createHash('sha256')
    let bytes = 0
    for await (const chunk of response as AsyncIterable<Buffer>) {
      hash.update(chunk)
      await file.writeFile(chunk)
      bytes += chunk.length
      session.show(bytes / Number(size))
    }
    const sha256 = hash.digest('hex')
    if (sha256 === parseDigest(response.headers['repr-digest'])) return { path, bytes, sha256 }
    const problem = 'What arrived does not have the file’s hash, so it was not saved.'
    throw new GangwayError('FILE_CHANGED', problem, 'Copy it again.')
  }
  return staging.write({ target: real, ifExists, fill }).finally(() => response.destroy())
}

/** Uses a link at the gateway's own address, so that no proxy or relay carries the bytes. */
async function send(link: string, options: RequestOptions, session: Session, body?: Readable) {
  const url = new URL(new URL(link).pathname, session.localUrl)
  const outgoing = request(url, { ...options, signal: session.signal })
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject)
    if (body) pipeline(body, outgoing).catch(reject)
    else outgoing.end()
  })
  if (Number(response.statusCode) < 300) return response
  const { code, message } = (await json(response)) as { code: string; message: string }
  outgoing.destroy()
  throw new GangwayError(code, message, '')
}

function explain(error: unknown, signal: AbortSignal): Error {
  if (codeOf(error) === 'FILE_EXISTS' || codeOf(error) === 'EEXIST')
    return new GangwayError('FILE_EXISTS', 'The destination exists.', 'Pass --force to replace it.')
  if (error instanceof GangwayError) return error
  if (signal.aborted) return new GangwayError('CANCELLED', 'Stopped. Nothing was copied.', '')
  const { code, path, message } = error as NodeJS.ErrnoException
  if (code === 'ENOENT')
    return new GangwayError('NOT_FOUND', `${String(path)} does not exist here.`, 'Check the path.')
  const cause = code === 'ECONNRESET' || code === 'EPIPE' ? 'the transfer was cut' : message
  return new GangwayError(
    'FAILED',
    `Nothing was copied: ${cause}.`,
    'Check `gangway status`, then try again.',
  )
}
