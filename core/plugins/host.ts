import { Webhook } from '../events/webhook.js'
import type { Services } from '../services.js'
import type { PluginIdentity } from '../tools/registry.js'
import type { Tool } from '../tools/tool.js'
import { callsFor } from './calls.js'
import type { Gangway, PluginEvents, PluginNeeds } from './gangway.js'

/** Implements `app.gangway` for one plugin, so whatever is added through it is known to be that plugin's. */
export function createHost(core: Services, plugin: PluginIdentity): Gangway {
  const { config, store, fleet, tools, status, connectWork, enrolments, publication } = core
  return {
    get publicUrl() {
      return config.publicUrl
    },
    dataDir: config.dataDir,
    computer: (name) => fleet.handle(fleet.link(name)),

    addTools(added) {
      const add = (all: readonly Tool[]) => all.forEach((tool) => tools.add(tool, plugin))
      // First, so that the checks of other plugins find them.
      if (typeof added === 'function') core.onLoaded.unshift(() => add(added()))
      else add(added)
    },
    addResources: (added) => added.forEach((each) => core.catalog.addResource(each, plugin)),
    addPrompts: (added) => added.forEach((each) => core.catalog.addPrompt(each, plugin)),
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
    addLogPaths: (globs) => void fleet.logPaths.push(...globs),

    addHook: (hook) => core.hooks.add(hook, plugin),
    get paused() {
      return core.pause.isOn
    },
    get pausedBy() {
      return core.pause.state?.cause
    },
    addQueue: (options) => core.queues.add(options, plugin),
    onResume: (listener) => void core.pause.onResume.push(listener),
    onWithdraw: (withdraw) => void core.tokens.onWithdraw.push({ withdraw, plugin }),
    onLoaded: (check) => void core.onLoaded.push(check),
    mistake: (path, text) => config.document.mistake(['plugins', plugin.name, ...path], text),

    onConnect: (work) => void connectWork.onConnect.push(work),
    whileLinked: (work) => void connectWork.whileLinked.push(work),

    migrate(name, steps) {
      if (typeof name !== 'string' || !Array.isArray(steps))
        throw new Error("migrate takes a name and a list of SQL steps: migrate('notes', [...]).")
      return store.migrate(`plugin/${name}`, steps)
    },
    cutoff: (ageMs) => core.clock.cutoff(ageMs),

    mask: config.masker.mask,
    needs: needsFor(core, plugin),
    events: eventsFor(core, plugin),
    outbox: (name, deliver, options) =>
      core.outboxes.open(`${plugin.name}/${name}`, { ...options, deliver, log: plugin.log }),
    webhook: (label, url, key) => new Webhook(label, url, key),
    runningJobs: (computer, caller) => core.jobs.running(computer, caller),

    ...callsFor(core, plugin),
    caller: (id) => core.grants.holderOf(id),
    audit({ caller, action: tool, computer, details, outcome }) {
      const entry = { tool, computer, arguments: details, outcome }
      if (!caller) {
        core.audit.recordStranger(entry)
        return
      }
      core.audit.record({
        ...entry,
        grantId: caller.id,
        account: caller.account,
        client: caller.client,
      })
    },
    sessions: {
      require: (request) => core.sessions.require(request),
      provide: (provider) => core.sessions.provide(provider),
    },

    dialIn: (transport) => enrolments.forTransport(transport, publication),
  }
}

function needsFor({ config, needs }: Services, { name }: PluginIdentity): PluginNeeds {
  return {
    raise: (need) => needs.raise(name, need),
    clear: (key, computer) => needs.clear(name, key, computer),
    sync: (computer, prefix, all) => needs.sync(name, computer, prefix, all),
    list: (caller) => config.masker.maskFor(caller)(needs.list(caller)),
    setUrl: (urlOf) => void (needs.urlOf = urlOf),
  }
}

function eventsFor({ config, events, needs }: Services, plugin: PluginIdentity): PluginEvents {
  return {
    emit: (event) =>
      void events.emit({ ...event, key: event.key && `${plugin.name}/${event.key}` }),
    after: (caller, after, limit) =>
      config.masker.maskFor(caller)(events.after(caller, after, limit)),
    next: (signal) => events.next(signal),
    subscribe: (name, handle) =>
      events.subscribe(`${plugin.name}/${name}`, {
        handle: (event) => handle(config.masker.mask(event)),
        backlog: () => needs.openingEvents(),
      }),
  }
}
