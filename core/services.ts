// Core's table of contents. Each service is a Fastify plugin that names the services it depends on.
import type { FastifyInstance, FastifyPluginAsync } from 'fastify'
import fp from 'fastify-plugin'
import { AuditLog } from './audit/log.js'
import { Grants } from './auth/grants.js'
import { Publication } from './auth/publication.js'
import { ConnectWork } from './computer/connect-work.js'
import { checkProfile, Fleet } from './computer/fleet.js'
import type { Config } from './config/config.js'
import { Enrolments } from './enrolment/enrolments.js'
import { Events } from './events/events.js'
import { Needs } from './events/needs.js'
import { Outboxes } from './events/outbox.js'
import { Jobs } from './jobs/jobs.js'
import { jobTools } from './jobs/tools.js'
import { Catalog } from './mcp/catalog.js'
import { Gate } from './mcp/gate.js'
import { mcpRoute } from './mcp/route.js'
import { McpServers } from './mcp/server.js'
import { Sessions } from './oauth/sessions.js'
import { offerSignIn } from './oauth/sign-in.js'
import { Approvals } from './oversight/approvals.js'
import { checkOversight } from './oversight/checks.js'
import { Hooks } from './oversight/hooks.js'
import { Pause } from './oversight/pause.js'
import { Queues } from './oversight/queues.js'
import { auditTool } from './oversight/audit.js'
import { Tokens } from './oversight/tokens.js'
import type { Loaded } from './plugins/gangway.js'
import { Status } from './status/status.js'
import { Clock } from './store/clock.js'
import type { Store } from './store/store.js'
import { Pipeline } from './tools/pipeline.js'
import { ToolRegistry } from './tools/registry.js'
import type { Tool } from './tools/tool.js'

export interface Services {
  config: Config
  store: Store
  clock: Clock
  grants: Grants
  audit: AuditLog
  publication: Publication
  fleet: Fleet
  connectWork: ConnectWork
  enrolments: Enrolments
  tools: ToolRegistry
  pipeline: Pipeline
  events: Events
  needs: Needs
  outboxes: Outboxes
  jobs: Jobs
  pause: Pause
  approvals: Approvals
  hooks: Hooks
  tokens: Tokens
  queues: Queues
  status: Status
  ownerTools: Tool[]
  sessions: Sessions
  signIn: boolean
  /** The plugins' checks of their options against the whole gateway. */
  onLoaded: ((loaded: Loaded) => void)[]
  catalog: Catalog
  mcp: McpServers
}

const SERVICES = [
  service('grants', ['store'], ({ store }) => new Grants(store)),
  service('audit', ['config', 'store'], ({ config, store }) => {
    return new AuditLog(store, config.masker)
  }),
  service('clock', ['store', 'audit'], (app) => {
    const clock = new Clock(app.store)
    clock.beginAt(app.audit.lastUsedAt())
    app.addHook('onReady', async () => void clock.watch.start())
    app.addHook('onClose', () => clock.watch.stop())
    return clock
  }),
  service('publication', ['grants'], ({ server, grants }) => new Publication(server, grants)),
  service('fleet', ['config', 'store'], ({ config, store }) => new Fleet(config, store)),
  service('connectWork', ['fleet'], ({ fleet, log }) => new ConnectWork(fleet, log)),
  service('enrolments', ['store', 'config', 'fleet', 'audit'], (app) => {
    const enrolments = new Enrolments(app.store, app.config, app.fleet, app.audit)
    app.get<{ Params: { hash: string } }>('/enroll/:hash', ({ params }, reply) => {
      const installer = enrolments.installer(params.hash)
      return installer ?? reply.code(404).send('No such installer. Run `gangway enroll` again.\n')
    })
    return enrolments
  }),
  service('tools', [], () => new ToolRegistry()),
  service(
    'pipeline',
    ['config', 'grants', 'tools', 'fleet', 'audit', 'clock'],
    (app) => new Pipeline(app),
  ),
  service('events', ['store', 'clock', 'tools'], ({ store, clock, tools, log }) => {
    return new Events(store, clock, tools, log)
  }),
  service(
    'needs',
    ['store', 'clock', 'events', 'tools'],
    ({ store, clock, events, tools, log }) => {
      const needs = new Needs(store, clock, events, tools)
      tools.add(needs.dismissTool, { name: 'core', log })
      return needs
    },
  ),
  service('outboxes', ['store', 'clock'], ({ store, clock }) => new Outboxes(store, clock)),
  service(
    'jobs',
    ['config', 'store', 'clock', 'tools', 'connectWork', 'events', 'needs'],
    (app) => {
      const { config, tools, connectWork } = app
      const jobs = new Jobs(app, tools, config.masker)
      connectWork.whileLinked.push((computer, signal) => jobs.follow(computer, signal))
      return jobs
    },
  ),
  service('pause', ['store', 'pipeline', 'jobs'], (app) => {
    const pause = new Pause(app)
    app.pipeline.guards.push((call) => pause.check(call))
    return pause
  }),
  service('approvals', ['clock', 'needs', 'grants', 'pause'], (app) => new Approvals(app)),
  service('hooks', ['pipeline', 'pause', 'approvals'], (app) => {
    const hooks = new Hooks(app)
    app.pipeline.guards.push((call) => hooks.check(call))
    return hooks
  }),
  service('tokens', ['store', 'grants', 'audit', 'pipeline', 'jobs', 'approvals'], (app) => {
    const tokens = new Tokens(app)
    app.addHook('onReady', async () => void tokens.loop.start())
    app.addHook('onClose', () => tokens.loop.stop())
    return tokens
  }),
  service('queues', ['pause', 'tokens'], (app) => new Queues(app)),
  service('status', ['store', 'fleet', 'jobs', 'tools', 'pipeline', 'pause', 'hooks'], (app) => {
    const { jobs, tools, log } = app
    const status = new Status(app)
    status.gatewayChecks.push({ owner: 'core', run: () => checkOversight(app) })
    status.computerChecks.push({ owner: 'core', run: checkProfile })
    tools.add(status.tool, { name: 'core', log })
    for (const tool of jobTools(jobs))
      tools.add(tool, { name: 'core', log }, (plugins) => tools.returnsJobs(plugins))
    return status
  }),
  service('ownerTools', ['tools', 'audit', 'pause', 'approvals', 'tokens'], (app) => {
    const all = [
      ...app.pause.tools,
      ...app.approvals.tools,
      ...app.tokens.tools,
      auditTool(app.audit),
    ]
    for (const tool of all) app.tools.add(tool, { name: 'core', log: app.log })
    return all
  }),
  service(
    'sessions',
    ['config', 'store', 'grants', 'audit', 'publication'],
    (app) => new Sessions(app),
  ),
  service(
    'signIn',
    ['config', 'store', 'clock', 'grants', 'tokens', 'audit', 'publication', 'status', 'sessions'],
    offerSignIn,
  ),
  service('onLoaded', [], () => []),
  service('catalog', ['tools'], ({ tools }) => new Catalog(tools)),
  service(
    'mcp',
    ['config', 'grants', 'audit', 'publication', 'signIn', 'tools', 'catalog', 'fleet', 'pipeline'],
    async (app) => {
      const servers = new McpServers(app)
      const gate = new Gate(app, app.signIn)
      const { shares } = app.pipeline
      await app.register(mcpRoute, { gate, servers, grants: app.grants, shares })
      return servers
    },
  ),
]

/** Core has a scope of its own, so a plugin can neither see its decorators nor clash with them. */
export async function registerServices(app: FastifyInstance, config: Config, store: Store) {
  let core = app
  await app.register(async (scope) => {
    core = scope
    await scope.register(service('config', [], () => config))
    await scope.register(service('store', [], () => store))
    for (const plugin of SERVICES) await scope.register(plugin)
  })
  // Wrapped, because a promise would unwrap a Fastify instance, which has a `then`.
  return { core: core as FastifyInstance & Services }
}

/** A plugin that decorates the app with one service. Its types let it use only what it names. */
function service<Name extends keyof Services, Needed extends keyof Services = never>(
  name: Name,
  dependencies: Needed[],
  create: (
    app: FastifyInstance & Pick<Services, NoInfer<Needed>>,
  ) => Services[Name] | Promise<Services[Name]>,
): FastifyPluginAsync {
  const plugin: FastifyPluginAsync = async (app) => {
    app.decorate<unknown>(name, await create(app as FastifyInstance & Services))
  }
  return fp(plugin, { name, dependencies })
}
