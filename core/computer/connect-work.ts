import { setMaxListeners } from 'node:events'
import { basename, join } from 'node:path'
import { Mutex } from 'async-mutex'
import type { FastifyBaseLogger } from 'fastify'
import pTimeout from 'p-timeout'
import { escapeGlob } from '../../protocol/files.js'
import type { Computer } from './computer.js'
import type { Fleet } from './fleet.js'
import type { Connection, Link } from './link.js'

const CONNECT_WORK_MS = 15_000
const ASK = /^\d+-\d+$/
const HEARD = /^\d+-\d+\.heard$/

export type LinkWork = (computer: Computer, signal: AbortSignal) => Promise<void>

/** Runs what plugins want done when a computer connects, and answers its keeper. */
export class ConnectWork {
  readonly onConnect: LinkWork[] = []
  readonly whileLinked: LinkWork[] = []

  constructor(
    private readonly fleet: Fleet,
    private readonly log: FastifyBaseLogger,
  ) {}

  follow(link: Link): void {
    link.on('down', (reason) =>
      this.log.info({ computer: link.name, reason }, 'computer disconnected'),
    )
    link.on('up', (connection) => {
      this.log.info({ computer: link.name }, 'computer connected')
      const { ended } = connection.session
      for (const work of this.whileLinked) void this.#run(work, link, ended)
      void this.#run((computer) => this.#serve(link, computer, connection), link, ended)
    })
  }

  /**
   * `keeper ensure` asks by making a file. It is renamed to `.heard` at once, which shows that the link
   * is alive, and to `.done` once the plugins have caught up.
   */
  async #serve(link: Link, { files }: Computer, { session, facts }: Connection): Promise<void> {
    const catchingUp = new Mutex()
    const catchUp = () => catchingUp.runExclusive(() => this.#catchUp(link, session.ended))
    void catchUp()
    if (facts.keeper === undefined) return

    const folder = join(facts.keeper, '../../run/asks')
    const find = async (pattern: RegExp) => {
      const entries = await files.scan([`${escapeGlob(folder)}/*`])
      return entries.map(({ path }) => path).filter((path) => pattern.test(basename(path)))
    }
    const finish = async (heard: string) => {
      await catchUp()
      await files.rename(heard, heard.replace(/heard$/, 'done'))
    }
    const acknowledge = async (ask: string) => {
      await files.rename(ask, `${ask}.heard`)
      await finish(`${ask}.heard`)
    }
    const look = async () => Promise.all((await find(ASK)).map(acknowledge))
    // A link may have ended between the two renames, and its asker is still waiting.
    const finishEarlier = async () => Promise.all((await find(HEARD)).map(finish))
    void finishEarlier().catch(() => undefined)
    // A rename fails if another look got there first, or the keeper has given up. Neither matters.
    await files.watch([escapeGlob(folder)], () => void look().catch(() => undefined), session.ended)
  }

  async #catchUp(link: Link, ended: AbortSignal): Promise<void> {
    const limit = new AbortController()
    setMaxListeners(0, limit.signal)
    const stop = () => limit.abort()
    ended.addEventListener('abort', stop)
    const work = this.onConnect.map((each) => this.#run(each, link, limit.signal))
    await pTimeout(Promise.all(work), { milliseconds: CONNECT_WORK_MS, fallback: stop })
    ended.removeEventListener('abort', stop)
  }

  async #run(work: LinkWork, link: Link, signal: AbortSignal): Promise<void> {
    try {
      await work(this.fleet.handle(link, { signal }), signal)
    } catch (error) {
      if (!signal.aborted)
        this.log.warn({ err: error, computer: link.name }, 'work on connect failed')
    }
  }
}
