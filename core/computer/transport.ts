import type { Readable, Writable } from 'node:stream'
import type { Static, TObject } from 'typebox'
import { GangwayError, type Advice } from '../../protocol/errors.js'

/** A started command. Node's own `ChildProcess` is one. */
export interface RemoteProcess {
  stdin: Writable
  stdout: Readable
  stderr: Readable
  /** Lets go of it, and of any connection that was opened only for it. */
  kill(): unknown
}

/** Starts a command on a computer. `signal` aborts if that takes too long. */
export type StartCommand = (
  argv: readonly string[],
  signal: AbortSignal,
) => RemoteProcess | Promise<RemoteProcess>

/** A way to reach computers. */
export interface Transport<Options extends TObject = TObject> {
  /** What a computer's `transport` key says. */
  name: string
  /** The keys that it adds to a computer's settings. */
  options?: Options
  /** It reaches the gateway's own machine, so no identity is pinned and secrets are withheld. */
  local?: boolean
  /** Called once for each computer, at start-up. Do not connect yet. */
  route(computer: {
    name: string
    options: Static<Options>
    /** For an option that names a file on the gateway's machine: `~` is home, and `.` the config's folder. */
    resolvePath: (path: string) => string
  }): Route
}

export interface Route {
  /** Throw a `LinkError` to say why the computer cannot be reached. */
  start: StartCommand
  /** Present if the computer dials in, and so must be enrolled. */
  enrolment?: Enrolment
}

/** A transport's part in `gangway enroll`. */
export interface Enrolment {
  /**
   * A script with a `#!` line, installed as `link` in a private folder that is its working directory.
   * `link enrol` makes its keys and presents the JSON on its input to the gateway. `link run` holds
   * the link until it breaks, and exits with 77 if the gateway does not know the computer, to be run
   * less often. It holds no secret, since anybody may download it. When it changes, the gateway
   * replaces it on enrolled computers, where it finds the settings and keys of their enrolment.
   */
  program: string
  /**
   * What the program must know, such as the gateway's key. Each is a file beside it. Throw to say
   * what the config lacks.
   */
  settings(): Record<string, string>
  /** Where the computer fetches the installer with this SHA-256, if not from `publicUrl`. */
  downloadUrl?(hash: string): string
}

/** Says which hop on the way to a computer is down. `status` shows it as a failed check. */
export class LinkError extends GangwayError {
  /** Set it to delay the next dial, as for a host that blocks those who keep trying. */
  retryAfterMs?: number

  constructor(
    readonly hop: string,
    problem: string,
    fix: Advice,
    code = 'COMPUTER_OFFLINE',
  ) {
    super(code, problem, fix)
  }
}

/** Declares a transport, and infers the type of its options. */
export function defineTransport<Options extends TObject>(transport: Transport<Options>): Transport {
  return transport
}
