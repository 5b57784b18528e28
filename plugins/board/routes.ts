import type { FastifyInstance, FastifyRequest } from 'fastify'
import { GangwayError, Type, type Static } from 'gangway-mcp/plugin'
import type {} from 'gangway-mcp/agents'
import { CALL_PATH, WATCH_INTERVALS_MS, WATCH_PATH, type Call, type Outcome } from './protocol.js'
import { SharedReads } from './shared-reads.js'

const MOST_WATCHES = 32
/** While a board is visible the computers are polled more often. That lasts this long, and is renewed. */
const HURRY_MS = 4000

const Input = Type.Object({}, { additionalProperties: true })
const CallBody = Type.Object({ tool: Type.String({ maxLength: 100 }), input: Input })
const WatchBody = Type.Object({
  watches: Type.Array(
    Type.Object({
      tool: Type.Enum(Object.keys(WATCH_INTERVALS_MS) as (keyof typeof WATCH_INTERVALS_MS)[]),
      input: Input,
      version: Type.Optional(Type.String({ maxLength: 100 })),
    }),
    { minItems: 1, maxItems: MOST_WATCHES },
  ),
})

/** The page's only way to read or change anything: tool calls, as the owner who is signed in. */
export async function toolRoutes(app: FastifyInstance): Promise<void> {
  const { sessions } = app.gangway
  const reads = new SharedReads()

  let hurriedAt = -Infinity

  function hurry(): void {
    if (performance.now() - hurriedAt < HURRY_MS / 2) return
    hurriedAt = performance.now()
    app.agents.hurry(HURRY_MS)
  }

  async function call(request: FastifyRequest, { tool, input }: Call, watching = false) {
    try {
      const { id } = sessions.require(request)
      const { result, images } = await app.gangway.call(id, tool, input, {
        inPerson: true,
        watching,
      })
      const [image] = images
      return { result, image: image && `data:${image.mimeType};base64,${image.data}` }
    } catch (error) {
      if (!(error instanceof GangwayError)) throw error
      return { error: { code: error.code, problem: error.problem, fix: error.fix } }
    }
  }

  app.addHook('onRequest', async (request, reply) => {
    reply.header('cache-control', 'no-store')
    sessions.require(request)
  })

  // A phone's connection may drop at any time, so that does not cancel what the owner asked for.
  app.post<{ Body: Static<typeof CallBody> }>(
    CALL_PATH,
    { schema: { body: CallBody } },
    (request): Promise<Outcome> => call(request, request.body),
  )

  app.post<{ Body: Static<typeof WatchBody> }>(
    WATCH_PATH,
    { schema: { body: WatchBody } },
    async (request, reply) => {
      const left = new AbortController()
      reply.raw.once('close', () => left.abort())
      const read = (watch: Call) => {
        if (watch.tool === 'overview') hurry()
        return call(request, watch, true)
      }
      const { id } = sessions.require(request)
      const changes = await reads.changes(request.body.watches, { id, read }, left.signal)
      // The session may have been revoked while it waited.
      sessions.require(request)
      return { changes }
    },
  )
}
