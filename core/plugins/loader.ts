import type { FastifyInstance } from 'fastify'
import pTimeout from 'p-timeout'
import Type from 'typebox'
import type { Config } from '../config/config.js'
import type { Core } from '../core.js'
import { GangwayError, messageOf } from '../protocol/errors.js'
import { createHost } from './host.js'
import { configuredPlugins, importPlugin } from './modules.js'

const IMPORT_DEADLINE_MS = 30_000
const AnyOptions = Type.Object({}, { additionalProperties: true })

/** For each gateway, the plugin whose `onReady` hooks began last. */
const starting = new WeakMap<FastifyInstance, string>()

/** Loads the config's plugins in order. The first that fails stops start-up, and is named. */
export async function loadPlugins(app: FastifyInstance, core: Core): Promise<void> {
  const { config } = core
  let loading = 'core'
  app.decorate(
    'gangway',
    createHost(core, () => loading),
  )
  // Hooks run in order, so one of ours ahead of each plugin's tells whose turn it is.
  const markTurn = (scope: FastifyInstance, name: string) =>
    void scope.addHook('onReady', async () => void starting.set(app, name))
  app.addHook('onRegister', (scope) => markTurn(scope, loading))

  for (const name of configuredPlugins(config)) {
    const path = ['plugins', name]
    const blame = (error: unknown): never => {
      throw config.document.mistake(path, `could not be loaded: ${messageOf(error)}`)
    }
    const { default: plugin, options: schema = AnyOptions } = await pTimeout(
      importPlugin(name, config),
      {
        milliseconds: IMPORT_DEADLINE_MS,
        fallback: () => {
          throw new Error(`its module did not finish loading in ${IMPORT_DEADLINE_MS / 1000} s.`)
        },
      },
    ).catch(blame)
    if (typeof plugin !== 'function') return blame('its default export is not a Fastify plugin.')
    const options = config.document.read(path, schema)
    loading = name
    markTurn(app, name)
    try {
      await app.register(plugin, options)
    } catch (error) {
      blame(error)
    }
  }
}

/** Runs the plugins' `onReady` hooks. The first that fails stops start-up, and is named. */
export async function startPlugins(app: FastifyInstance, config: Config): Promise<void> {
  try {
    await app.ready()
  } catch (error) {
    const name = starting.get(app)
    if (name === undefined) throw error
    const path = ['plugins', name]
    const blamed = config.document.mistake(path, `could not start: ${messageOf(error)}`)
    throw error instanceof GangwayError ? new GangwayError(error.code, blamed.problem, '') : blamed
  }
}
