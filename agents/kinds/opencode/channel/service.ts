// opencode's background service, which runs the sessions of all its terminals. Gangway never starts it.
import { once } from 'node:events'
import { request, type IncomingMessage } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { GangwayError, messageOf } from 'gangway-mcp/program'
import { fieldAt, parseJson, textAt } from '../../../channels/index.js'
import { readPart, type Machine } from '../../../processes/files.js'
import { isOurs } from '../../../processes/runs.js'

const REPLY_MS = 5000
const LOOPBACK = /^http:\/\/(127\.0\.0\.1|localhost|\[::1\]|0\.0\.0\.0):\d+\/?$/

/** The service has said no, so the call did nothing. */
export class Refusal extends GangwayError {
  constructor(readonly status: number) {
    const code = status === 404 ? 'NOT_FOUND' : 'NO_CHANNEL'
    super(code, `opencode’s service refused it, with the status ${status}.`, 'Call status.')
  }
}

/** The folder of `service.json`, for the home in which opencode keeps its data. */
export function stateFolder(home: string, { env, home: user }: Machine): string {
  if (env.XDG_STATE_HOME) return join(env.XDG_STATE_HOME, 'opencode')
  return join(/^(.*)\/\.local\/share\/opencode$/.exec(home)?.[1] ?? user, '.local/state/opencode')
}

export class Service {
  private constructor(
    readonly url: string,
    private readonly password: string,
  ) {}

  /** Undefined unless it is running. Its password goes to no other host, and to no later user of its port. */
  static async find(folder: string): Promise<Service | undefined> {
    const file = parseJson(await readPart(join(folder, 'service.json'), 4096))
    const [url = '', pid] = [textAt(file, 'url'), Number(fieldAt(file, 'pid'))]
    if (!(pid > 0) || !isOurs(pid) || !LOOPBACK.test(url)) return undefined
    return new Service(url, textAt(file, 'password') ?? '')
  }

  async get(path: string): Promise<unknown> {
    const reply = parseJson(await this.#exchange('GET', path))
    if (fieldAt(reply, 'data') !== undefined) return reply
    throw unusable('its answer makes no sense')
  }

  async post(path: string, body: object): Promise<unknown> {
    return parseJson(await this.#exchange('POST', path, JSON.stringify(body)))
  }

  /** The stream of these events, which lasts until it is destroyed. */
  async events(types: readonly string[]): Promise<IncomingMessage> {
    const query = types.map((type) => `types=${type}`).join('&')
    const opening = new AbortController()
    const deadline = setTimeout(() => opening.abort(), REPLY_MS)
    return this.#open('GET', `/api/event?${query}`, opening.signal).finally(() =>
      clearTimeout(deadline),
    )
  }

  async #exchange(method: string, path: string, body?: string): Promise<string> {
    const response = await this.#open(method, path, AbortSignal.timeout(REPLY_MS), body)
    return text(response).catch((error: unknown) => Promise.reject(unusable(messageOf(error))))
  }

  async #open(method: string, path: string, signal: AbortSignal, body?: string) {
    const headers = { 'content-type': 'application/json' }
    const options = { method, signal, headers, auth: `opencode:${this.password}` }
    const sent = request(new URL(path, this.url), options).end(body)
    const [response] = (await once(sent, 'response').catch((error: unknown) =>
      Promise.reject(unusable(messageOf(error))),
    )) as [IncomingMessage]
    // Once the response has begun, its stream has the error.
    sent.on('error', () => undefined)
    const { statusCode = 0 } = response
    if (statusCode < 300) return response
    response.destroy()
    throw statusCode < 500 ? new Refusal(statusCode) : unusable(`it failed with ${statusCode}`)
  }
}

export function sessionPath(id: string, ...rest: string[]): string {
  return `/api/session/${[id, ...rest].map(encodeURIComponent).join('/')}`
}

function unusable(why: string): GangwayError {
  const problem = `opencode’s service cannot be used: ${why}.`
  return new GangwayError('FAILED', problem, 'Run `opencode service restart` on the computer.')
}
