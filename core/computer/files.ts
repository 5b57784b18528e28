import { PassThrough, Writable } from 'node:stream'
import type { Files, FileStream, ReadOptions, ReadPolicy, ScanEntry } from '../../protocol/files.js'
import type { Request } from './session.js'

/** A stream waits on a browser or a person, so it may stand still for longer than a request. */
const STREAM_IDLE_MS = 5 * 60_000
const STREAM_BUFFER_BYTES = 256 * 1024
const acts = true

/** `Files` whose methods are requests to the helper. `signal` stops long reads. */
export function filesHandle(
  request: Request,
  readPolicy: () => ReadPolicy,
  signal?: AbortSignal,
): Files {
  const policy = (guarded: ReadOptions['guarded']) => {
    if (guarded === 'secrets') return { deny: readPolicy().deny }
    return guarded ? readPolicy() : undefined
  }
  return {
    async read(path, { guarded, ...options } = {}) {
      const chunks: Buffer[] = []
      const sink = new Writable({
        write(chunk: Buffer, _, done) {
          chunks.push(chunk)
          done()
        },
      })
      // A cancel stops a read that is under way. The call may still read after it, to say how far it got.
      const terms = { sink, signal: signal?.aborted ? undefined : signal }
      const file = await request('read', { ...options, path, policy: policy(guarded) }, terms)
      return { ...file, data: Buffer.concat(chunks) }
    },
    readStream: (path, { guarded, signal: until = signal, ...options } = {}) =>
      new Promise((resolve, reject) => {
        const stream = new PassThrough({ highWaterMark: STREAM_BUFFER_BYTES, signal: until })
        const closed = new AbortController()
        stream.on('error', () => undefined).on('close', () => closed.abort())
        request(
          'readStream',
          { ...options, path, policy: policy(guarded) },
          {
            sink: stream,
            signal: closed.signal,
            deadlineMs: STREAM_IDLE_MS,
            maxBytes: Infinity,
            onEvent: (file) => resolve({ ...(file as Omit<FileStream, 'stream'>), stream }),
          },
        ).then(
          () => stream.end(),
          (cause: unknown) => {
            const error = cause instanceof Error ? cause : new Error(String(cause))
            reject(error)
            stream.destroy(error)
          },
        )
      }),
    async write(path, content, options) {
      const body = Buffer.isBuffer(content) ? content : Buffer.from(content)
      return { path: (await request('write', { ...options, path }, { acts, body })).path }
    },
    writeStream(path, body, { signal: until = signal, ...options } = {}) {
      // Its error is met when it is read, which may be after connecting.
      body.on('error', () => undefined)
      const terms = { acts, body, signal: until, deadlineMs: STREAM_IDLE_MS }
      return request('write', { ...options, path }, terms)
    },
    list: (path, { guarded, ...options } = {}) =>
      request('list', { ...options, path, policy: policy(guarded) }, { signal }),
    async scan(globs, { guarded, ...options } = {}) {
      const entries: ScanEntry[] = []
      const onEvent = (batch: unknown) => entries.push(...(batch as ScanEntry[]))
      await request('scan', { ...options, globs, policy: policy(guarded) }, { signal, onEvent })
      return entries
    },
    tail: (path, { guarded, ...options }) =>
      request('tail', { ...options, path, policy: policy(guarded) }, { signal }),
    async watch(globs, onChange, until) {
      const onEvent = (paths: unknown) => onChange(paths as string[])
      const options = { signal: until, deadlineMs: Infinity, onEvent }
      await request('watch', { globs }, options).catch((error: unknown) => {
        if (!until.aborted) throw error
      })
    },
    async rename(from, to) {
      await request('rename', { from, to }, { acts })
    },
    async remove(path) {
      await request('remove', { path }, { acts })
    },
    async makeFolder(path) {
      await request('makeFolder', { path })
    },
  }
}
