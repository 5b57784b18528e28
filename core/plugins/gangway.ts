import type { Tool as McpTool } from '@modelcontextprotocol/server'
import type { Database } from 'better-sqlite3'
import type { FastifyRequest } from 'fastify'
import type { Static, TObject } from 'typebox'
import type { Loan, Caller } from '../auth/caller.js'
import type { Computer } from '../computer/computer.js'
import type { Transport } from '../computer/transport.js'
import type { DialIn } from '../enrolment/enrolments.js'
import type { EventPage, GangwayEvent, NewEvent } from '../events/events.js'
import type { Need, NewNeed } from '../events/needs.js'
import type { Deliver, Outbox, OutboxOptions } from '../events/outbox.js'
import type { Webhook } from '../events/webhook.js'
import type { JobKind, JobStarter } from '../jobs/kind.js'
import type { Mask } from '../masking/masker.js'
import type { Prompt, Resource } from '../mcp/catalog.js'
import type { SessionGrants, SessionProvider } from '../oauth/sessions.js'
import type { Hook } from '../oversight/hooks.js'
import type { PauseCause } from '../oversight/pause-record.js'
import type { Queue, QueueOptions } from '../oversight/queues.js'
import type { Checks } from '../status/check.js'
import type { Image } from '../tools/outcome.js'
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
  /** Any computer, for work that no caller asked for. A handler uses those in its context. */
  computer(name: string): Computer

  /** A function is called once every plugin has loaded, for tools whose schemas depend on that. */
  addTools(tools: readonly Tool[] | (() => readonly Tool[])): void
  addResources(resources: readonly Resource[]): void
  addPrompts(prompts: readonly Prompt[]): void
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
  /** The same, but only below `control`: for logs that a tool of yours shows masked. */
  addLogPaths(globs: readonly string[]): void

  /** Judges each call before it runs, but for the owner's tools. One that throws or takes 5 s denies. */
  addHook(hook: Hook): void
  /** For work that callers leave for later. It is retried, held in a pause, and withdrawn with its token. */
  addQueue(options: QueueOptions): Queue
  /** While the owner has paused the gateway, hold back whatever would act outside a tool call. */
  readonly paused: boolean
  /** Why it is paused: the owner asked, or it was restored from a backup. */
  readonly pausedBy: PauseCause | undefined
  onResume(listener: () => void | Promise<void>): void
  /**
   * Drop what this caller queued and is not yet delivered: the owner has revoked its token, or the gateway
   * has, for a replayed secret or an account that is no longer allowed. Signing out and expiry withdraw
   * nothing. It has 15 s, and if it fails it is called again every minute. It may be called before
   * `onReady`, and twice for one caller.
   */
  onWithdraw(withdraw: (callerId: string) => void | Promise<void>): void
  /** Runs once every plugin has loaded, to check options that name tools, computers or callers. */
  onLoaded(check: (loaded: Loaded) => void): void
  /** An error that names the config's line. `path` is within this plugin's options, and `text` continues a sentence about it. */
  mistake(path: readonly (string | number)[], text: string): Error

  /** Runs, for up to 15 s, when a computer connects, and before each `keeper ensure` returns. */
  onConnect(work: (computer: Computer, signal: AbortSignal) => Promise<void>): void
  /** Starts when a computer connects. Its signal aborts when that link ends. */
  whileLinked(work: (computer: Computer, signal: AbortSignal) => Promise<void>): void

  /**
   * Runs those of the SQL steps that have not run yet under this name, and returns the gateway's
   * database. Only ever add steps, and start the names of your tables with a prefix of your own.
   */
  migrate(name: string, steps: readonly string[]): Database
  /**
   * For deleting by age: a record from before this time, in milliseconds, is surely `ageMs` old. Unlike
   * `Date.now() - ageMs`, it holds when the clock jumps.
   */
  cutoff(ageMs: number): number

  /** Hides secrets, whoever will read it: for text that leaves the gateway. A handler uses its context's. */
  readonly mask: Mask
  readonly needs: PluginNeeds
  readonly events: PluginEvents
  /** `name` tells this plugin's outboxes apart, and must stay the same from one start to the next. */
  outbox<Payload>(
    name: string,
    deliver: Deliver<Payload>,
    options?: OutboxOptions<Payload>,
  ): Outbox<Payload>
  /** `label` is the URL's place in the config, for errors. `key` is sent as a bearer token. */
  webhook(label: string, url: string, key?: string): Webhook
  /** The jobs on a computer that are running, as far as is known, and that the caller may see. */
  runningJobs(
    computer: string,
    caller: Caller,
  ): { job: string; tool: string; label: string; startedAt: string }[]

  /**
   * Calls a tool as the caller with this id, whose rights are read afresh. It is checked, judged, masked
   * and audited as that caller's own call would be, and ends when its token does. Rejects with a
   * `GangwayError`.
   */
  call(
    callerId: string,
    tool: string,
    input?: unknown,
    options?: CallOptions,
  ): Promise<{ result: Record<string, unknown>; images: Image[] }>
  /** The tools that `call` would allow, as `tools/list` gives them. None once the token has ended. */
  listTools(callerIdOrLoan: string | Loan): McpTool[]
  /** Undefined once its token is revoked or has expired. */
  caller(id: string): Caller | undefined
  /** Records something that happened outside a tool call. With no caller, anybody could have caused it. */
  audit(entry: {
    caller?: Caller
    action: string
    computer?: string
    details?: object
    outcome: string
  }): void
  readonly sessions: PluginSessions

  /** For a transport whose computers dial in. */
  dialIn(transport: string): DialIn
}

export interface CallOptions {
  signal?: AbortSignal
  progress?: (message: string) => void
  /**
   * A person asked for this very call, just now. Only then is the owner's call the owner's: otherwise it
   * has the rights of a `control` token, and no owner tool. It gives a token nothing.
   */
  inPerson?: boolean
  /** It is a read that is repeated to stay current, so the same one is audited once in ten minutes. */
  watching?: boolean
  /**
   * The caller has these tools in place of its own. With `alsoFor`, the ids of more callers, the call is
   * made for them all: the hooks judge it for each, it is masked for the weakest, and it ends with any.
   */
  loan?: Loan & { alsoFor?: readonly string[] }
}

export interface Loaded {
  tools: readonly Pick<Tool, 'name' | 'effect' | 'ownerOnly' | 'whilePaused'>[]
  computers: readonly string[]
  /** The owner, and the tokens and sign-ins that work at the moment when you ask. */
  callers(): Caller[]
}

/** What waits for the owner now. Keys are the plugin's own. */
export interface PluginNeeds {
  /** Raising one that is open, dismissed or expired makes no event, so it is safe to repeat. */
  raise(need: NewNeed): void
  /** With no computer, it clears this key on all of them. */
  clear(key: string, computer?: string): void
  /** Raises these, and clears the plugin's others on that computer whose keys have this prefix. */
  sync(computer: string, keyPrefix: string, needs: readonly NewNeed[]): void
  /** The open needs of every plugin that a caller may see, oldest first. */
  list(caller: Caller): Need[]
  /** Gives every need its `url`. */
  setUrl(urlOf: (need: Need) => string): void
}

/** What has happened. Events are kept for a week, and 20,000 at most. */
export interface PluginEvents {
  emit(event: NewEvent): void
  /** The events since `after` that a caller may see. With no `after` there are none yet. */
  after(caller: Caller, after?: string, limit?: number): EventPage
  /** Resolves at the next event, whoever may see it, or when `signal` aborts. */
  next(signal: AbortSignal): Promise<void>
  /**
   * Hands over each event once, even across restarts: what `handle` stores or adds to an outbox commits
   * with the cursor, so it must be synchronous. A new name first gets the needs that are already open.
   * The events are masked, so they are fit to send elsewhere.
   */
  subscribe(name: string, handle: (event: GangwayEvent) => void): void
}

/** The owner's signed-in browsers. */
export interface PluginSessions {
  /**
   * Throws an error with the status 401 or 403 unless the request is from the owner's own page. With the
   * board, a page sends the header `x-gangway-board`: its key, or `1`.
   */
  require(request: FastifyRequest): Caller
  /** Makes this plugin the one that signs browsers in, in place of the board. */
  provide(provider: SessionProvider): SessionGrants
}

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Lifts the limit of two minutes on receiving a request's body. The route must keep its own. */
    slowBody?: true
  }

  interface FastifyInstance {
    gangway: Gangway
  }
}

/** A plugin's module may export `commands`, a list of these, to add to the `gangway` command. */
export interface PluginCommand {
  /** One word, or two for a subcommand. */
  name: string
  description: string
  /** `name` is as in the help: `<FILE>`, or `[FILE]` if it may be left out. */
  arguments?: { name: string; description: string }[]
  /** `flags` is as in the help: `--listen <HOST:PORT>`. One that repeats gives a list. */
  options?: { flags: string; description: string; required?: boolean; repeats?: boolean }[]
  /** Option names arrive in camel case, with `config` and `json`. Throw a `GangwayError` to fail. */
  run(
    options: Record<string, string | string[] | boolean | undefined>,
    context: CommandContext,
  ): Promise<void>
}

export interface CommandContext {
  args: string[]
  /** Calls a tool on the running gateway, as the owner. */
  call: (tool: string, input?: object) => Promise<Record<string, unknown>>
  /** The origin at which this machine reaches the gateway. */
  readonly localUrl: string
  /** Reads a plugin's options from the config file, which a running gateway may not have read yet. */
  readOptions: <Schema extends TObject>(
    plugin: string,
    schema: Schema,
  ) => { options: Static<Schema>; computers: string[]; mistake: Gangway['mistake'] } | undefined
  /** These two show control characters, instead of letting the terminal obey them. */
  printTable: (header: string[], rows: (string | number | null)[][]) => void
  printJson: (value: unknown) => void
}
