import type { Static } from 'typebox'
import { AuditLog } from '../audit/log.js'
import { OWNER, printableName, type Scope } from '../auth/caller.js'
import { Grants } from '../auth/grants.js'
import { loadConfig, type Config } from '../config/config.js'
import { DEFAULT_COMPUTERS } from '../config/schema.js'
import { askAny, callIfRunning } from './control-client.js'
import { JobRecords } from '../jobs/records.js'
import { Revocations } from '../oversight/revocation.js'
import type { Revoked } from '../oversight/tokens.js'
import { GangwayError } from '../../protocol/errors.js'
import { configuredPlugins } from '../plugins/modules.js'
import { suggest } from '../schema/nearest.js'
import { withStore, type Store } from '../store/store.js'
import {
  printEndedJobs,
  printJson,
  printNewToken,
  printTable,
  shortTime,
  type CommonOptions,
} from './output.js'

/** Longer than the gateway gives the token's calls, its jobs and the plugins. */
const WITHDRAW_DEADLINE_MS = 120_000

export interface CreateOptions {
  name: string
  scope: Scope
  plugins?: string[]
  computers?: string[]
  expires?: string
  remote?: boolean
}

export async function createToken(options: CreateOptions & CommonOptions): Promise<void> {
  const config = loadConfig(options.config)
  const { name, scope, plugins, computers, remote, expires: expiresAt } = options
  if (name === '' || name !== printableName(name)) {
    throw new GangwayError(
      'INVALID_ARGUMENTS',
      'That name cannot be used.',
      'Give one line of up to 80 characters.',
    )
  }
  requireKnown('plugin', plugins, configuredPlugins(config))
  requireKnown(
    'computer',
    computers,
    config.document.keys(['computers']) ?? Object.keys(DEFAULT_COMPUTERS),
  )
  const url = remote ? await publishedUrl(config) : `${config.publicUrl}/mcp`

  const terms = { name, scope, plugins, computers, remote, expiresAt }
  const { id, token } = withGrants(config, (grants, store) => {
    const made = grants.create(terms)
    record(store, 'token-create', made.id, terms)
    return made
  })
  if (options.json) {
    printJson({ id, token, url })
    return
  }
  console.log(`Made ${id} for ${name}, with the ${scope} scope:`)
  printNewToken(token, url)
}

export function listTokens(options: CommonOptions): void {
  const all = withGrants(loadConfig(options.config), (grants) => grants.list())
  if (options.json) printJson(all)
  else if (all.length > 0) printGrants(all)
  else console.log('There are no tokens. Make one with `gangway token create`.')
}

function printGrants(all: ReturnType<Grants['list']>): void {
  printTable(
    ['ID', 'KIND', 'NAME', 'CLIENT', 'SCOPE', 'LIMITED TO', 'CREATED', 'LAST USED', 'EXPIRES'],
    all.map((grant) => [
      grant.id,
      grant.kind,
      grant.name,
      grant.client,
      grant.scope,
      [grant.plugins, grant.computers, grant.remote && 'remote'].flat().filter(Boolean).join(',') ||
        null,
      ...[grant.createdAt, grant.lastUsedAt, grant.expiresAt].map(shortTime),
    ]),
  )
}

export async function revokeToken(
  token: string,
  options: CommonOptions & { cancelWork: boolean },
): Promise<void> {
  const config = loadConfig(options.config)
  const { cancelWork } = options
  // The revoking itself never depends on the gateway, which may be stopped, or hung.
  const id = withGrants(config, (grants, store) =>
    new Revocations({ store, grants, audit: new AuditLog(store) }).revoke(token, cancelWork),
  )
  if (!options.json) console.log(`Revoked ${id}.`)
  const request = { token: id, cancelWork }
  const answer = await callIfRunning(config, 'revoke_token', request, WITHDRAW_DEADLINE_MS)
  const result = (answer as Static<typeof Revoked> | undefined) ?? revokedOffline(config, request)
  const { jobs, running = [], failed } = result
  if (failed) process.exitCode = 1
  if (options.json) {
    printJson(result)
    return
  }

  if (failed) {
    const advice = 'The gateway tries again every minute, and its log says why.'
    console.log(`What it queued in ${failed.join(', ')} is not withdrawn yet. ${advice}`)
  } else if (answer)
    console.log('What it queued is withdrawn. What an agent has already taken is not.')
  else {
    const work = cancelWork
      ? 'Its jobs are ended and what it queued is withdrawn'
      : 'What it queued is withdrawn'
    console.log(`The gateway is not running. ${work} when that starts.`)
  }
  if (jobs) printEndedJobs(jobs)
  if (running.length === 0) return
  console.log('These jobs go on. To end them, run this again with --cancel-work.')
  printTable(
    ['JOB', 'COMPUTER', 'TOOL', 'STARTED', 'WHAT'],
    running.map(({ job, computer, tool, startedAt, label }) => [
      job,
      computer,
      tool,
      shortTime(startedAt),
      label,
    ]),
  )
}

function revokedOffline(
  { dataDir }: Config,
  { token: id, cancelWork }: { token: string; cancelWork: boolean },
): Static<typeof Revoked> {
  if (cancelWork) return { id, revoked: true }
  return {
    id,
    revoked: true,
    running: withStore(dataDir, (store) => new JobRecords(store).goingOn(id)),
  }
}

/** Filed under the token's id, so that `gangway audit --account ID` shows its whole life. */
function record(store: Store, tool: string, grantId: string, details: object): void {
  const { account, client } = OWNER
  const event = { grantId, account, client, tool, arguments: { id: grantId, ...details } }
  new AuditLog(store).record({ ...event, outcome: 'ok' })
}

function withGrants<T>(config: Config, use: (grants: Grants, store: Store) => T): T {
  return withStore(config.dataDir, (store) => use(new Grants(store), store))
}

function requireKnown(kind: string, names: string[] | undefined, known: string[]): void {
  const unknown = names?.find((name) => !known.includes(name))
  if (unknown === undefined) return
  throw new GangwayError(
    'INVALID_ARGUMENTS',
    `The config has no ${kind} "${unknown}".`,
    suggest(unknown, known),
  )
}

async function publishedUrl(config: Config): Promise<string> {
  const { result } = await askAny(config, 'publishedUrl', undefined)
  if (result !== null) return result
  const fix = 'Give transport-relay a `url` and `publish: true`, and run `gangway reload`.'
  throw new GangwayError('INVALID_CONFIG', 'A --remote token needs a published gateway.', fix)
}
