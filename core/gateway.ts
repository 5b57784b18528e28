import { setImmediate as nextTurn } from 'node:timers/promises'
import type { FastifyInstance } from 'fastify'
import { createApp } from './app.js'
import type { Config } from './config/config.js'
import { serveControl } from './control/server.js'
import type { Core } from './core.js'
import { codeOf, GangwayError, messageOf } from './protocol/errors.js'
import { startPlugins } from './plugins/loader.js'

const PRUNE_INTERVAL_MS = 3_600_000

export interface Gateway {
  core: Core
  /** Ends the calls in flight with honest outcomes, then lets go of everything. */
  close(): Promise<void>
}

/** Builds a gateway, listens, and connects to its computers. */
export async function startGateway(config: Config): Promise<Gateway> {
  const { app, core } = await createApp(config)
  const { audit, fleet, pipeline, connectWork, store } = core
  let control: { close(): void } | undefined
  let closing: Promise<void> | undefined
  const close = async () => {
    clearInterval(pruning)
    await pipeline.drain()
    await nextTurn() // The last replies are written.
    for (const link of fleet.links) link.stop()
    await app.close().catch((error: unknown) => {
      app.log.error({ err: error }, 'a plugin failed to close')
    })
    control?.close()
    store.close()
  }
  const prune = () => {
    try {
      audit.prune(config.settings.audit.retentionDays)
    } catch (error) {
      app.log.error({ err: error }, 'old audit entries could not be removed')
    }
  }
  const pruning = setInterval(prune, PRUNE_INTERVAL_MS)

  try {
    // This comes first, because it is also what keeps a second gateway out of the data folder.
    control = await serveControl(core)
    audit.closeInterrupted()
    for (const link of fleet.links) connectWork.follow(link)
    await startPlugins(app, config)
    await listen(app, config)
  } catch (error) {
    await close()
    throw error
  }
  prune()
  for (const link of fleet.links) link.maintain()
  return { core, close: () => (closing ??= close()) }
}

async function listen(app: FastifyInstance, { listen: address }: Config): Promise<void> {
  try {
    await app.listen(address)
  } catch (error) {
    if (!['EADDRINUSE', 'EADDRNOTAVAIL', 'EACCES', 'ENOTFOUND'].includes(codeOf(error) ?? ''))
      throw error
    const fix =
      'Stop what is using that address, or choose another in the config or with GANGWAY_LISTEN.'
    throw new GangwayError('CANNOT_LISTEN', `${messageOf(error)}.`, fix)
  }
  const bound = app.server.address()
  if (bound && typeof bound === 'object') address.port = bound.port
}
