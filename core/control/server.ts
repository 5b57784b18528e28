import { chmodSync, rmSync } from 'node:fs'
import Fastify from 'fastify'
import { OWNER } from '../auth/caller.js'
import { MAX_REQUEST_BYTES } from '../limits.js'
import { asGangwayError } from '../../protocol/errors.js'
import type { Services } from '../services.js'
import { requiresInput } from '../tools/tool.js'
import { withSocketPath } from './socket.js'

/** What the command line asks of a gateway. Each is a POST to the control socket. */
export function controlActions(
  core: Pick<Services, 'pipeline' | 'tools' | 'fleet' | 'enrolments' | 'publication'>,
) {
  return {
    call: (
      { atTerminal, ...call }: { name: string; arguments: unknown; atTerminal?: boolean },
      signal?: AbortSignal,
    ) => core.pipeline.call({ ...call, principal: { ...OWNER, atTerminal } }, signal),
    needsArguments: async ({ name }: { name: string }) =>
      core.tools.all().some(({ tool }) => tool.name === name && requiresInput(tool)),
    enroll: async ({ computer, reset }: { computer: string; reset: boolean }) =>
      core.enrolments.invite(computer, reset),
    computers: async () => core.fleet.links.map(({ name }) => name),
    publishedUrl: async () => core.publication.url ?? null,
  }
}

export type ControlActions = ReturnType<typeof controlActions>

export interface Reloaded {
  file: string | null
  /** The variables that the asking shell has with another value than the gateway. */
  outdated?: string[]
  /** The computers that were connected, and are not back yet. */
  away: string[]
}

export type Reload = (variables?: Record<string, string>) => Promise<Reloaded>

/** The socket outlasts a reload, so it asks for the gateway anew at each request. */
interface Controlled {
  core(): Promise<Services>
  reload: Reload
}

/** Answers on a socket in the data folder. Only its owner can enter that, so input is trusted. */
export async function serveControl(
  dataDir: string,
  controlled: Controlled,
): Promise<{ close(): Promise<void> }> {
  const app = Fastify({ forceCloseConnections: true, bodyLimit: MAX_REQUEST_BYTES })
  app.setErrorHandler((error, _, reply) => {
    const { code, problem, fix } = asGangwayError(error)
    return reply.send({ error: { code, problem, fix } })
  })
  app.post<{ Body: Parameters<Reload>[0] | null }>('/reload', async ({ body }) => ({
    result: await controlled.reload(body ?? undefined),
  }))
  app.post<{ Params: { name: string } }>('/:name', async ({ params, body }, reply) => {
    const control = new AbortController()
    reply.raw.on('close', () => control.abort())
    const actions = Object.entries(controlActions(await controlled.core()))
    const [, action] = actions.find(([name]) => name === params.name) ?? []
    if (!action) return reply.code(404).send({ error: 'Not Found' })
    return { result: await action(body as never, control.signal) }
  })
  await withSocketPath(dataDir, async (path) => {
    rmSync(path, { force: true })
    await app.listen({ path })
    chmodSync(path, 0o600)
  })
  return { close: () => app.close() }
}
