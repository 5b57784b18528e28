// Every use of a link passes through here: find it, check it, watch the transfer, and audit the outcome.
import type { FastifyPluginAsync, FastifyReply, FastifyRequest } from 'fastify'
import { GangwayError, RateLimit, type Gangway } from 'gangway-mcp/plugin'
import { download } from './download.js'
import { LINK_PREFIX, type Link, type Links } from './links.js'
import { sendRefusal } from './pages.js'
import { offerUpload, upload } from './upload.js'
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

type Request = FastifyRequest<{ Params: { '*': string }; Querystring: { name?: unknown } }>

export function linkRoutes(gangway: Gangway, links: Links): FastifyPluginAsync {
  const rate = new RateLimit(MAX_USES_PER_MINUTE, 60_000)
  const active = new Map<Use, Promise<void>>()

  async function handle(request: Request, reply: FastifyReply): Promise<void> {
    const [secret = '', ...rest] = request.params['*'].split('/')
    const link = links.find(secret)
    const others = [...active.keys()].filter((use) => use.link.callerId === link.callerId)
    if (others.length >= MAX_TRANSFERS_PER_TOKEN || rate.take(link.hash) > 0) {
      throw new GangwayError(
        'RATE_LIMITED',
        'Too many transfers at once.',
        'Try again in a minute.',
      )
    }
    const control = new AbortController()
    const name = typeof request.query.name === 'string' ? request.query.name : rest.join('/')
    const use: Use = { link, request, reply, name, signal: control.signal, bytes: 0 }
    const isBusy = others.some((other) => other.link.hash === link.hash && isPut(other))
    const watching = watch(use, control)
    const ended = audited(use, () => serve(use, isBusy))
    active.set(use, ended)
    await ended.finally(() => {
      clearInterval(watching)
      active.delete(use)
    })
  }

  async function serve(use: Use, isBusy: boolean): Promise<void> {
    const { link } = use
    const { terms } = link
    links.check(link)
    const computer = gangway.computer(link.computer)
    if (terms.kind === 'download') {
      if (!isPut(use)) return download(use, terms, computer)
      throw new GangwayError('FORBIDDEN', 'This link is only for downloading.', 'Use request_file.')
    }
    if (!isPut(use)) return offerUpload(use, terms, computer)
    if (isBusy) {
      const problem = 'Another upload to this link is under way.'
      throw new GangwayError('RATE_LIMITED', problem, 'Wait until it ends.')
    }
    const received = await upload(use, terms, computer)
    links.spend(link)
    gangway.events.emit({
      type: 'file.received',
      computer: link.computer,
      summary: `Received ${received.path}`,
      audience: { tool: 'request_file' },
      ...received,
    })
    void use.reply.code(201).send(received)
  }

  /** Ends a transfer whose client has gone, which has stalled, or whose token has been revoked. */
  function watch(use: Use, control: AbortController) {
    const cut = (problem: string) =>
      control.abort(new GangwayError('CANCELLED', problem, 'Try again.'))
    use.reply.raw.on('close', () => use.reply.raw.writableFinished || cut('The transfer was cut.'))
    let moved = { bytes: 0, at: Date.now() }
    return setInterval(() => {
      if (use.bytes !== moved.bytes) moved = { bytes: use.bytes, at: Date.now() }
      if (Date.now() - moved.at > STALL_MS) cut('The transfer stalled.')
      try {
        links.checkMaker(use.link)
      } catch (error) {
        control.abort(error)
      }
    }, WATCH_MS)
  }

  async function audited(use: Use, work: () => Promise<void>): Promise<void> {
    let outcome = 'ok'
    try {
      await work()
    } catch (thrown) {
      const isUnsure = thrown instanceof GangwayError && thrown.code === 'OUTCOME_UNKNOWN'
      const error: unknown = use.signal.aborted && !isUnsure ? use.signal.reason : thrown
      outcome = error instanceof GangwayError ? error.code : 'INTERNAL'
      throw error
    } finally {
      const { link, request, bytes, name } = use
      const { method, ip: address, headers } = request
      gangway.audit({
        caller: makerOf(link),
        action: `${link.terms.kind}_link`,
        computer: link.computer,
        details: { method, path: link.terms.path, name, range: headers.range, bytes, address },
        outcome,
      })
    }
  }

  const makerOf = ({ callerId: id, account }: Link) =>
    gangway.caller(id) ?? {
      id,
      account,
      client: undefined,
      scope: 'control' as const,
      owner: false,
    }

  return async (app) => {
    app.removeAllContentTypeParsers()
    app.addContentTypeParser('*', (_request, _body, done) => done(null))
    app.route<{ Params: Request['params']; Querystring: Request['query'] }>({
      method: ['GET', 'HEAD', 'PUT'],
      url: `${LINK_PREFIX}*`,
      config: { slowBody: true },
      async handler(request, reply) {
        await handle(request, reply.headers(HEADERS)).catch((error: unknown) =>
          refuse(error, reply),
        )
        return reply
      },
    })
    app.addHook('preClose', async () => {
      for (const { request } of active.keys()) request.socket.destroy()
      await Promise.allSettled(active.values())
    })
  }
}

const isPut = ({ request }: Use) => request.method === 'PUT'

function refuse(error: unknown, reply: FastifyReply): void {
  const { raw: incoming } = reply.request
  if (!(error instanceof GangwayError)) reply.log.error({ err: error }, 'a file link failed')
  // Once the headers have gone, a cut connection is the only way to say that the file is not whole.
  if (reply.sent) return void (reply.raw.writableEnded || reply.raw.destroy())
  incoming.unpipe().resume()
  setTimeout(() => incoming.complete || incoming.destroy(), DISCARD_MS).unref()
  const internal = new GangwayError('INTERNAL', 'The gateway failed.', 'Its log has the cause.')
  sendRefusal(reply, error instanceof GangwayError ? error : internal)
}
