import { posix } from 'node:path'
import { pipeline } from 'node:stream/promises'
import contentDisposition from 'content-disposition'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import mime from 'mime'
import parseRange from 'range-parser'
import { formatDigest } from './digest.js'
import type { DownloadTerms } from './links.js'
import { hashSource } from './source.js'
import type { Use } from './use.js'

/** Types that a browser shows without running anything in them. SVG is not one. */
const MEDIA = /^(image\/(png|jpeg|gif|webp|avif|heic|bmp)|(video|audio)\/[\w.-]+|application\/pdf)$/
const TEXT = /^(text\/(plain|markdown|yaml)|application\/json)$/
/** No script may run. A browser's own player needs to keep the origin, to fetch the file again. */
const POLICY =
  "sandbox allow-same-origin allow-downloads; default-src 'none'; media-src 'self'; img-src 'self'; style-src 'unsafe-inline'"
const NEW_LINK = 'Ask for a new link.'
const UNAVAILABLE: Record<string, string | undefined> = {
  NOT_FOUND: 'The file has been moved or deleted since it was shared.',
  INVALID_ARGUMENTS: 'Something else has taken the file’s place since it was shared.',
  FORBIDDEN: 'The file may no longer be shared.',
  PERMISSION_DENIED: 'The file can no longer be read.',
}

export async function download(use: Use, terms: DownloadTerms, computer: Computer): Promise<void> {
  const { request, reply, signal } = use
  const { path, size } = terms
  const etag = `"${use.link.hash.slice(0, 16)}"`
  const { 'if-range': ifRange = etag, range: asked } = request.headers
  const ranges = asked && ifRange === etag ? parseRange(size, asked, { combine: true }) : undefined
  if (ranges === -1) return void reply.code(416).header('content-range', `bytes */${size}`).send()
  // A header that is malformed, or that asks for several ranges, may be answered with the whole file.
  const range =
    typeof ranges === 'object' && ranges.type === 'bytes' && ranges.length === 1
      ? ranges[0]
      : undefined
  const [offset, length] = range ? [range.start, range.end - range.start + 1] : [0, size]

  const part = { offset, length: request.method === 'HEAD' ? 0 : length }
  const { stream, sha256 } = await open(use, terms, computer, part).catch(explainToVisitor)

  reply.hijack()
  for (const [name, value = ''] of Object.entries(reply.getHeaders()))
    reply.raw.setHeader(name, value)
  reply.raw.writeHead(range ? 206 : 200, {
    ...presentation(path, /[?&]download\b/.test(request.url)),
    etag,
    'accept-ranges': 'bytes',
    'content-length': length,
    ...(range && { 'content-range': `bytes ${range.start}-${range.end}/${size}` }),
    ...(sha256 && { 'repr-digest': formatDigest(sha256) }),
  })
  // An iterator joins all that has arrived, which makes for far fewer writes than a pipe.
  async function* counted(chunks: AsyncIterable<Buffer>) {
    for await (const chunk of chunks) {
      use.bytes += chunk.length
      yield chunk
    }
  }
  await pipeline(stream, counted, reply.raw, { signal })
}

/** Opens a part of the file if it is still the one that was shared, with the hash of the whole if that is asked for. */
async function open(
  use: Use,
  terms: DownloadTerms,
  computer: Computer,
  part: { offset: number; length: number },
) {
  const { request, signal } = use
  use.isHashing = request.headers['want-repr-digest']?.includes('sha-256')
  const hashed = use.isHashing ? await hashSource(computer, terms.path, signal) : undefined
  use.isHashing = false
  const file = await computer.files.readStream(terms.path, { ...part, guarded: true, signal })
  if (file.version === terms.version) return { stream: file.stream, sha256: hashed?.sha256 }
  file.stream.destroy()
  throw new GangwayError('FILE_CHANGED', 'The file has changed since it was shared.', NEW_LINK)
}

/** The computer's own words name its folders, and advise tools that whoever holds a link does not have. */
function explainToVisitor(error: unknown): never {
  if (!(error instanceof GangwayError)) throw error
  const problem = UNAVAILABLE[error.code]
  throw problem ? new GangwayError(error.code, problem, NEW_LINK) : error
}

/** A shared file comes from the board's origin, so a type that could run there is only ever saved. */
function presentation(path: string, mustSave: boolean) {
  const known = mime.getType(path) ?? ''
  const shown = MEDIA.test(known) ? known : TEXT.test(known) && 'text/plain; charset=utf-8'
  const type = shown && !mustSave ? 'inline' : 'attachment'
  return {
    'content-type': shown || 'application/octet-stream',
    'content-disposition': contentDisposition(posix.basename(path), {
      type,
      fallback: asciiName(path),
    }),
    'content-security-policy': POLICY,
  }
}

const asciiName = (path: string) => posix.basename(path).replace(/[^ -~]/g, '_')
