import { randomBytes } from 'node:crypto'
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { stringify } from 'yaml'
import type { Computer } from '../computer/computer.js'
import { Config } from '../config/config.js'
import { controlActions } from '../control/server.js'
import { Server } from '../server.js'
import { toError } from '../tools/outcome.js'

export interface TestGatewayOptions {
  /** As in the config. Paths start from the working directory. The local transport is always there. */
  plugins: Record<string, object | null>
  /**
   * The settings of the one computer, which is named `test`. By default it is this machine, with a
   * throw-away home and a machine id of its own. `env` and `identity` replace those two.
   */
  computer?: object
}

export interface TestGateway {
  /** For an MCP client: the URL of `/mcp`, and a token with the control scope. */
  url: string
  token: string
  /** The computer's throw-away home, on this machine. */
  home: string
  computer: Computer
  /** Calls a tool as a client would. Resolves to its result, or rejects with a `GangwayError`. */
  call(tool: string, input?: object): Promise<Record<string, unknown>>
  /** The command that `gangway enroll test` would print. */
  enrolCommand(): string | null
  /** Stops the gateway and removes its folders. */
  close(): Promise<void>
}

/** Starts a gateway in this process, on a free loopback port. */
export async function startTestGateway(options: TestGatewayOptions): Promise<TestGateway> {
  const folder = mkdtempSync(join(tmpdir(), 'gangway-'))
  const remove = () => rm(folder, { recursive: true, force: true, maxRetries: 5 })
  const home = join(folder, 'home')
  const identity = { file: join(folder, 'machine-id') }
  mkdirSync(home)
  writeFileSync(identity.file, randomBytes(16).toString('hex'))
  const text = stringify({
    listen: '127.0.0.1:0',
    dataDir: join(folder, 'data'),
    logLevel: 'warn',
    plugins: { 'transport-local': null, ...options.plugins },
    computers: { test: { transport: 'local', env: { HOME: home }, identity, ...options.computer } },
  })

  try {
    const config = new Config(undefined, text, { ...process.env, GANGWAY_LISTEN: undefined })
    const gateway = await Server.start(config)
    const { grants, fleet, enrolments } = gateway.core
    return {
      url: `${config.publicUrl}/mcp`,
      token: grants.create({ name: 'test', scope: 'control' }).token,
      home,
      computer: fleet.handle(fleet.link('test')),
      async call(name, input) {
        const outcome = await controlActions(gateway.core).call({ name, arguments: input })
        if (!outcome.ok) throw toError(outcome)
        return JSON.parse(JSON.stringify(outcome.result)) as Record<string, unknown>
      },
      enrolCommand: () => enrolments.invite('test', false).command,
      close: () => gateway.close().finally(remove),
    }
  } catch (error) {
    await remove()
    throw error
  }
}
