import type { Services } from '../services.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { Gangway } from './gangway.js'

/** Implements `app.gangway` for one plugin, so whatever is added through it is known to be that plugin's. */
export function createHost(core: Services, plugin: PluginIdentity): Gangway {
  const { config, store, fleet, tools, status, connectWork, enrolments, publication } = core
  return {
    get publicUrl() {
      return config.publicUrl
    },
    dataDir: config.dataDir,
    resolvePath: (path) => config.resolvePath(path),
    computer: (name) => fleet.handle(fleet.link(name)),

    addTools(added) {
      for (const tool of added) tools.add(tool, plugin)
    },
    addJobKind: (kind) => core.jobs.addKind(kind),
    addTransport(transport) {
      const { name } = transport
      if (typeof transport.route !== 'function')
        throw new Error('its transport has no route function')
      if (fleet.transports.has(name)) throw new Error(`there is already a transport "${name}"`)
      fleet.transports.set(name, transport)
    },
    addCheck: (run) => void status.computerChecks.push({ owner: plugin.name, run }),
    addGatewayCheck: (run) => void status.gatewayChecks.push({ owner: plugin.name, run }),
    addOfflineAdvice: (advise) => void fleet.offlineAdvice.push(advise),
    addSecretPaths: (globs) => void fleet.secretPaths.push(...globs),

    onConnect: (work) => void connectWork.onConnect.push(work),
    whileLinked: (work) => void connectWork.whileLinked.push(work),

    migrate(name, steps) {
      if (typeof name !== 'string' || !Array.isArray(steps))
        throw new Error("migrate takes a name and a list of SQL steps: migrate('notes', [...]).")
      return store.migrate(`plugin/${name}`, steps)
    },

    dialIn: (transport) => enrolments.forTransport(transport),
    publish(url) {
      publication.url = url
      return publication
    },
  }
}
