import type { Database } from 'better-sqlite3'
import type { Static, TObject } from 'typebox'
import type { Computer } from '../computer/computer.js'
import type { Transport } from '../computer/transport.js'
import type { DialIn } from '../enrolment/enrolments.js'
import type { JobKind, JobStarter } from '../jobs/kind.js'
import type { Published } from '../auth/publication.js'
import type { Checks } from '../status/check.js'
import type { Tool } from '../tools/tool.js'

/**
 * What a plugin finds at `app.gangway`. Register things while the plugin loads, but open ports and
 * start timers in Fastify's `onReady` hook: some commands load the plugins without serving.
 */
export interface Gangway {
  /** The origin at which clients reach the gateway. */
  readonly publicUrl: string
  /** A private folder, for keys. */
  readonly dataDir: string
  /** Resolves a path from the config, on the gateway's own machine. */
  resolvePath(path: string): string
  /** Any computer, for work that no caller asked for. A handler uses those in its context. */
  computer(name: string): Computer

  addTools(tools: readonly Tool[]): void
  /** For a tool whose work may outlast a call. Give the tool's output a `job` and a `state`. */
  addJobKind<Data extends TObject, Result extends object>(
    kind: JobKind<Data, Result>,
  ): JobStarter<Static<Data>, Result>
  addTransport(transport: Transport): void
  /** Adds lines to each computer's `status`. It has 4 s, and is left out if it needs an absent link. */
  addCheck(check: (computer: Computer) => Checks): void
  /** Adds lines about the gateway itself to `status`. */
  addGatewayCheck(check: () => Checks): void
  /** Adds a sentence to the advice for a computer that is away. */
  addOfflineAdvice(advise: (computer: string) => string | undefined): void
  /** Globs that `read_file` must refuse. One that matches a folder covers all that is in it. */
  addSecretPaths(globs: readonly string[]): void

  /** Runs, for up to 15 s, when a computer connects, and before each `keeper ensure` returns. */
  onConnect(work: (computer: Computer, signal: AbortSignal) => Promise<void>): void
  /** Starts when a computer connects. Its signal aborts when that link ends. */
  whileLinked(work: (computer: Computer, signal: AbortSignal) => Promise<void>): void

  /**
   * Runs those of the SQL steps that have not run yet under this name, and returns the gateway's
   * database. Only ever add steps, and start the names of your tables with a prefix of your own.
   */
  migrate(name: string, steps: readonly string[]): Database

  /** For a transport whose computers dial in. */
  dialIn(transport: string): DialIn
  /** For a transport that serves the gateway's `/mcp` at another URL. */
  publish(url: string): Published
}

declare module 'fastify' {
  interface FastifyInstance {
    gangway: Gangway
  }
}

/** A plugin's module may export `commands`, a list of these, to add to the `gangway` command. */
export interface PluginCommand {
  name: string
  description: string
  /** `flags` is as in the help: `--listen <HOST:PORT>`. One that repeats gives a list. */
  options?: { flags: string; description: string; required?: boolean; repeats?: boolean }[]
  /** Option names arrive in camel case, with `config` and `json`. Throw a `GangwayError` to fail. */
  run(options: Record<string, string | string[] | boolean | undefined>): Promise<void>
}
