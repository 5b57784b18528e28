// Every use of a link passes through here: find it, check it, watch the transfer, and audit the outcome.
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import { GangwayError, RateLimit, type Caller, type Gangway } from 'gangway-mcp/plugin'
import { download } from './download.js'
import { LINK_PREFIX, type Links, type UploadTerms } from './links.js'
import { sendRefusal } from './pages.js'
import { notAPut, offerUpload, upload } from './upload.js'
import type { Use } from './use.js'

const MAX_TRANSFERS_PER_TOKEN = 32
const MAX_USES_PER_MINUTE = 600
/** A paused video stalls too. Its player then asks again for the range that it needs. */
const STALL_MS = 120_000
const WATCH_MS = 1000
/** How long the rest of a refused upload is discarded, so that its sender gets to read the answer. */
const DISCARD_MS = 10_000

const HEADERS = {
  'cache-control': 'no-store',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'x-robots-tag': 'noindex',
}

interface Route {
  Params: { '*': string }
  Querystring: { name?: unknown }
}

export async function linkRoutes(app: FastifyInstance, options: { server: LinkServer }) {
  const { server } = options
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('*', (_request, _body, done) => done(null))
  app.route<Route>({
    method: ['GET', 'HEAD', 'PUT', 'POST'],
    url: `${LINK_PREFIX}*`,
    config: { slowBody: true },
    async handler(request, reply) {
      await server
        .handle(request, reply.headers(HEADERS))
        .catch((error: unknown) => refuse(error, reply))
      return reply
    },
  })
  app.addHook('preClose', () => server.close())
}

export class LinkServer {
  readonly #rate = new RateLimit(MAX_USES_PER_MINUTE, 60_000)
  readonly #active = new Map<Use, Promise<void>>()

  constructor(
    private readonly gangway: Gangway,
    private readonly links: Links,
  ) {}

  async handle(request: FastifyRequest<Route>, reply: FastifyReply): Promise<void> {
    const [secret = '', ...rest] = request.params['*'].split('/')
    const link = this.links.find(secret)
    const others = [...this.#active.keys()].filter((use) => use.link.callerId === link.callerId)
    if (others.length >= MAX_TRANSFERS_PER_TOKEN || this.#rate.take(link.hash) > 0)
      throw new GangwayError('RATE_LIMITED', 'There are too many transfers.', 'Try again soon.')

    const control = new AbortController()
    const name = typeof request.query.name === 'string' ? request.query.name : rest.join('/')
    const use: Use = { link, request, reply, name, signal: control.signal, bytes: 0 }
    const watching = this.#watch(use, control)
    const ended = this.#serveAndAudit(use)
    this.#active.set(use, ended)
    await ended.finally(() => {
      clearInterval(watching)
      this.#active.delete(use)
    })
  }

  async close(): Promise<void> {
    for (const { request } of this.#active.keys()) request.socket.destroy()
    await Promise.allSettled(this.#active.values())
  }

  async #serveAndAudit(use: Use): Promise<void> {
    let outcome = 'ok'
    try {
      await this.#serve(use)
    } catch (thrown) {
      const isUnsure = thrown instanceof GangwayError && thrown.code === 'OUTCOME_UNKNOWN'
      const error: unknown = use.signal.aborted && !isUnsure ? use.signal.reason : thrown
      outcome = error instanceof GangwayError ? error.code : 'INTERNAL'
      throw error
    } finally {
      tryToRecord(use, () => this.#audit(use, outcome))
    }
  }

  async #serve(use: Use): Promise<void> {
    const { link } = use
    const { terms } = link
    this.links.check(link)
    this.#checkPause(use)
    if (use.request.method === 'POST') throw notAPut()
    const computer = this.gangway.computer(link.computer)
    if (terms.kind === 'upload')
      return isPut(use) ? this.#receive(use, terms) : offerUpload(use, terms, computer)
    if (!isPut(use)) return download(use, terms, computer)
    throw new GangwayError('FORBIDDEN', 'This link is only for downloading.', 'Use request_file.')
  }

  async #receive(use: Use, terms: UploadTerms): Promise<void> {
    const { computer, hash } = use.link
    const isRival = (other: Use) => other !== use && other.link.hash === hash && isPut(other)
    if ([...this.#active.keys()].some(isRival)) {
      const problem = 'Another upload to this link is under way.'
      throw new GangwayError('RATE_LIMITED', problem, 'Wait until it ends.')
    }
    // Like an acting call, an upload is recorded before it runs, or does not run.
    if (!tryToRecord(use, () => this.#audit(use, 'started'))) {
      const problem = 'The upload could not be recorded in the audit log, so it was not taken.'
      throw new GangwayError('AUDIT_FAILED', problem, 'Check the gateway’s disk and its log.')
    }
    const received = await upload(use, terms, this.gangway.computer(computer))
    tryToRecord(use, () => {
      this.links.spend(use.link)
      const summary = `Received ${received.path}`
      const audience = { tool: 'request_file' }
      this.gangway.events.emit({ type: 'file.received', computer, summary, audience, ...received })
    })
    void use.reply.code(201).send(received)
  }

  #checkPause({ link }: Use): void {
    if (!this.gangway.paused || link.terms.kind !== 'upload') return
    const problem = 'The owner has paused the gateway, so it takes no files.'
    throw new GangwayError('PAUSED', problem, 'Try again once it is resumed.')
  }

  /** Ends a transfer whose client has gone, which has stalled, or which is no longer allowed. */
  #watch(use: Use, control: AbortController): NodeJS.Timeout {
    const cut = (problem: string) =>
      control.abort(new GangwayError('CANCELLED', problem, 'Try again.'))
    use.reply.raw.on('close', () => use.reply.raw.writableFinished || cut('The transfer was cut.'))
    let moved = { bytes: 0, at: performance.now() }
    return setInterval(() => {
      if (use.bytes !== moved.bytes || use.isHashing)
        moved = { bytes: use.bytes, at: performance.now() }
      if (performance.now() - moved.at > STALL_MS) cut('The transfer stalled.')
      try {
        this.links.checkMaker(use.link)
        this.#checkPause(use)
      } catch (error) {
        control.abort(error)
      }
    }, WATCH_MS)
  }

  #audit({ link, request, bytes, name }: Use, outcome: string): void {
    const { callerId: id, account, computer, terms } = link
    const revoked: Caller = { id, account, client: undefined, scope: 'control', owner: false }
    const { method, ip: address, headers } = request
    this.gangway.audit({
      caller: this.gangway.caller(id) ?? revoked,
      action: `${terms.kind}_link`,
      computer,
      details: { method, path: terms.path, name, range: headers.range, bytes, address },
      outcome,
    })
  }
}

const isPut = ({ request }: Use) => request.method === 'PUT'

/** Once a file has moved, a failure to store that fact must not be reported as a failed transfer. */
function tryToRecord({ request }: Use, write: () => void): boolean {
  try {
    write()
    return true
  } catch (error) {
    request.log.error({ err: error }, 'the use of a file link could not be recorded')
    return false
  }
}

function refuse(error: unknown, reply: FastifyReply): void {
  const { raw: incoming } = reply.request
  if (!(error instanceof GangwayError)) reply.log.error({ err: error }, 'a file link failed')
  if (reply.sent) {
    // Once the headers have gone, a cut connection is the only way to say that the file is not whole.
    reply.raw.destroy()
    return
  }
  incoming.unpipe().resume()
  setTimeout(() => incoming.complete || incoming.destroy(), DISCARD_MS).unref()
  const internal = new GangwayError('INTERNAL', 'The gateway failed.', 'Its log has the cause.')
  sendRefusal(reply, error instanceof GangwayError ? error : internal)
}
