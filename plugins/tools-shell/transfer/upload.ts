import type { IncomingHttpHeaders } from 'node:http'
import { Transform } from 'node:stream'
import { GangwayError, type Computer } from 'gangway-mcp/plugin'
import { deliver, findDestination, pathForUpload } from './destination.js'
import { parseDigest } from './digest.js'
import type { UploadTerms } from './links.js'
import { sendUploadPage } from './pages.js'
import { checkSize } from './size.js'
import type { Use } from './use.js'

/** What gathers here crosses the link as one write, which costs half as much as many small ones. */
const BUFFER_BYTES = 1024 * 1024

/** Shows the page. The page itself asks here whether a name will do, before it sends a whole video. */
export async function offerUpload(use: Use, terms: UploadTerms, computer: Computer): Promise<void> {
  // This throws if the computer is away, or if the place can no longer take a file.
  await findDestination(computer, terms.path, terms.ifExists)
  if (use.request.headers.accept === 'application/json')
    void use.reply.send({ path: await pathForUpload(computer, terms, use.name) })
  else sendUploadPage(use.reply, use.link, terms)
}

export async function upload(use: Use, terms: UploadTerms, computer: Computer) {
  const { request, signal } = use
  requireWholeFile(request.headers)
  const length = request.headers['content-length']
  const size = length === undefined ? undefined : Number(length)
  checkSize(size ?? 0)
  const path = await pathForUpload(computer, terms, use.name)

  // The request is only piped in, so that it outlives a failure and the sender can be told why.
  const body = new Transform({
    highWaterMark: BUFFER_BYTES,
    transform(chunk: Buffer, _encoding, done) {
      try {
        checkSize((use.bytes += chunk.length))
        done(null, chunk)
      } catch (error) {
        done(error as Error)
      }
    },
  })
  request.raw.pipe(body)
  const sha256 = parseDigest(request.headers['repr-digest'])
  return deliver(computer, path, body, { ifExists: terms.ifExists, size, sha256, signal })
}

/** The body is saved as it is, so a part of a file, or a form around one, would pass for the file. */
function requireWholeFile(headers: IncomingHttpHeaders): void {
  if (headers['content-range'] !== undefined) {
    const fix = 'Send the whole file, with no Content-Range (for curl, no -C).'
    throw new GangwayError('INVALID_ARGUMENTS', 'An upload cannot be resumed.', fix)
  }
  if (/^multipart\/form-data/i.test(headers['content-type'] ?? '')) throw notAPut()
}

export function notAPut(): GangwayError {
  const problem = 'A link takes a file’s own bytes by PUT, and no form or POST.'
  return new GangwayError(
    'INVALID_ARGUMENTS',
    problem,
    'Use curl -T FILE URL, or open the link in a browser.',
  )
}
