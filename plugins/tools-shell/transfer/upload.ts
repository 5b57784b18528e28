import { Transform } from 'node:stream'
import type { Computer } from 'gangway-mcp/plugin'
import { deliver, pathFor } from './destination.js'
import { parseDigest } from './digest.js'
import type { UploadTerms } from './links.js'
import { sendUploadPage } from './pages.js'
import { checkSize } from './size.js'
import type { Use } from './use.js'

/** What gathers here crosses the link as one write, which costs half as much as many small ones. */
const BUFFER_BYTES = 1024 * 1024

/** Shows the page. The page itself asks here whether a name will do, before it sends a whole video. */
export async function offerUpload(use: Use, terms: UploadTerms, computer: Computer): Promise<void> {
  await computer.facts() // Throws if the computer is away.
  if (use.request.headers.accept === 'application/json')
    void use.reply.send({ path: await pathFor(computer, terms, use.name) })
  else sendUploadPage(use.reply, use.link, terms)
}

export async function upload(use: Use, terms: UploadTerms, computer: Computer) {
  const { request, signal } = use
  const length = request.headers['content-length']
  const size = length === undefined ? undefined : Number(length)
  checkSize(size ?? 0)
  const path = await pathFor(computer, terms, use.name)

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
