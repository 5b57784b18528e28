import type { FastifyInstance, FastifyPluginAsync } from 'fastify'
import pTimeout from 'p-timeout'
import Type from 'typebox'
import { OWNER } from '../auth/caller.js'
import { GangwayError, messageOf } from '../../protocol/errors.js'
import type { Services } from '../services.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { Gangway } from './gangway.js'
import { createHost } from './host.js'
import { loadedPlugins, importPlugin } from './modules.js'

const IMPORT_DEADLINE_MS = 30_000
const AnyOptions = Type.Object({}, { additionalProperties: true })

interface Loaded extends PluginIdentity {
  gangway: Gangway
}

/**
 * Loads the config's plugins in order, and returns a function that runs their `onReady` hooks.
 * Either way, the first plugin that fails stops start-up, and is named.
 */
export async function loadPlugins(app: FastifyInstance, core: Services) {
  const { document } = core.config
  /** The plugin that is loading, or whose `onReady` hooks began last. */
  let current: Loaded | undefined
  // Hooks run in order, so one of ours ahead of each plugin's tells whose turn it is.
  const markTurn = (scope: FastifyInstance, plugin: Loaded) =>
    scope.addHook('onReady', async () => void (current = plugin))
  app.addHook('onRegister', (scope) => {
    if (!current) return
    Object.defineProperty(scope, 'gangway', { value: current.gangway })
    markTurn(Object.assign(scope, { log: current.log }), current)
  })
  // For code that holds the root itself, such as a shared plugin which a configured one registers.
  const unnamed = createHost(core, { name: 'an unknown plugin', log: app.log })
  app.decorate('gangway', { getter: () => current?.gangway ?? unnamed })

  for (const name of loadedPlugins(core.config)) {
    const blame = (error: unknown): never => {
      throw document.mistake(['plugins', name], `could not be loaded: ${messageOf(error)}`)
    }
    const { default: plugin, options: schema = AnyOptions } = await pTimeout(
      importPlugin(name, core.config),
      {
        milliseconds: IMPORT_DEADLINE_MS,
        message: `its module did not finish loading in ${IMPORT_DEADLINE_MS / 1000} s.`,
      },
    ).catch(blame)
    if (typeof plugin !== 'function') return blame('its default export is not a Fastify plugin.')
    const options = document.read(['plugins', name], schema)
    const identity = { name, log: app.log.child({ plugin: name }) }
    current = { ...identity, gangway: createHost(core, identity) }
    markTurn(app, current)
    await Promise.resolve(app.register(withOwnHost(plugin, current), options)).catch(blame)
  }
  // Core's hooks run after the root's and before those of the plugins' own scopes.
  app.addHook('onReady', async () => (current = undefined))

  return async () => {
    try {
      await app.ready()
    } catch (error) {
      if (!current) throw error
      const problem = `could not start: ${messageOf(error)}`
      const blamed = document.mistake(['plugins', current.name], problem)
      throw error instanceof GangwayError
        ? new GangwayError(error.code, blamed.problem, '')
        : blamed
    } finally {
      current = undefined
    }
  }
}

export function announceLoaded({ tools, fleet, grants, onLoaded }: Services): void {
  const computers = fleet.links.map(({ name }) => name)
  const callers = () => [OWNER, ...grants.list().flatMap(({ id }) => grants.holderOf(id) ?? [])]
  // The tools are listed afresh for each, as an earlier one may have added some.
  for (const check of onLoaded)
    check({ tools: tools.all().map(({ tool }) => tool), computers, callers })
}

/**
 * A plugin that shares its decorators runs on the root instance, as its neighbours do. It is given a
 * view of that instance in which `gangway` and `log` are its own, whenever it uses them.
 */
function withOwnHost(plugin: FastifyPluginAsync<object>, { gangway, log }: Loaded) {
  const own: Record<PropertyKey, unknown> = { gangway, log }
  const view: ProxyHandler<FastifyInstance> = {
    get: (app, key): unknown => (Object.hasOwn(own, key) ? own[key] : Reflect.get(app, key)),
  }
  // A proxy keeps the function's name, arity and symbols, which Fastify reads.
  return new Proxy(plugin, {
    apply: (run, self, [app, ...rest]: [FastifyInstance, ...unknown[]]): unknown =>
      Reflect.apply(run, self, [new Proxy(app, view), ...rest]),
  })
}
