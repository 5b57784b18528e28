import { ECDH } from 'node:crypto'
import {
  cutText,
  defineTool,
  GangwayError,
  Type,
  type Gangway,
  type Need,
  type Outbox,
} from 'gangway-mcp/plugin'

const MIGRATIONS = [
  `CREATE TABLE board_push_keys (publicKey TEXT NOT NULL, privateKey TEXT NOT NULL) STRICT;
  CREATE TABLE board_push_subscriptions (
    session TEXT PRIMARY KEY,
    endpoint TEXT NOT NULL UNIQUE,
    p256dh TEXT NOT NULL,
    auth TEXT NOT NULL
  ) STRICT`,
]

/** The browser names the address to post to, so only the browser makers' own services are trusted. */
const KNOWN_SERVICES =
  /^https:\/\/(fcm\.googleapis\.com|[\w.-]+\.(push\.apple\.com|push\.services\.mozilla\.com|notify\.windows\.com))$/

const NO_ADDRESS = 'mailto:gangway@example.com'
const KEPT_BY_SERVICE_SECONDS = 12 * 3600
/** These keep a message within the 4 kB that a push may hold. */
const [TITLE_CHARS, BODY_CHARS] = [80, 400]
const TITLES = { question: 'asks', failed: 'failed', stuck: 'is stuck', approval: 'needs approval' }

interface Keys {
  publicKey: string
  privateKey: string
}

interface Subscription {
  endpoint: string
  p256dh: string
  auth: string
}

/** Sends each new need to the browsers that have subscribed. A session has at most one subscription. */
export class Push {
  readonly #db
  readonly #otherServices
  /** One for each session, so that a service which is down delays no other. They hold needs' ids. */
  readonly #outboxes = new Map<string, Outbox<string[]>>()

  readonly tools = [
    defineTool({
      name: 'subscribe_push',
      title: 'Turn on notifications',
      description: 'Has needs sent to this board session’s browser by Web Push.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({
        endpoint: Type.String({ maxLength: 2000 }),
        keys: Type.Object({
          p256dh: Type.String({ maxLength: 100 }),
          auth: Type.String({ pattern: '^[\\w-]{22}(==)?$' }),
        }),
      }),
      output: Type.Object({}),
      audited: ({ endpoint }) => ({ service: URL.parse(endpoint)?.origin }),
      run: ({ endpoint, keys }, { caller }) => this.#subscribe(caller.id, { endpoint, ...keys }),
    }),
    defineTool({
      name: 'unsubscribe_push',
      title: 'Turn off notifications',
      description: 'Ends this board session’s Web Push.',
      effect: 'control',
      ownerOnly: true,
      input: Type.Object({}),
      output: Type.Object({}),
      run: (_, { caller }) => this.#unsubscribe(caller.id),
    }),
  ]

  constructor(
    private readonly gangway: Gangway,
    otherServices: string[],
  ) {
    this.#db = gangway.migrate('board', MIGRATIONS)
    this.#otherServices = otherServices.map((service) => new URL(service).origin)
    for (const session of this.#sessions()) this.#outbox(session)
    gangway.events.subscribe('push', ({ type, need }) => {
      if (type !== 'need.opened') return
      for (const session of this.#sessions()) this.#outbox(session).add([(need as Need).id])
    })
    gangway.addGatewayCheck(() =>
      [...this.#outboxes].flatMap(([session, outbox]) => {
        const failing = outbox.failing()
        if (!failing) return []
        const detail = `${failing.count} to the board session ${session} not delivered: ${failing.problem}.`
        const fix = 'They are tried again. If it lasts, turn notifications off and on there.'
        return { name: 'push notifications', ok: false, detail, fix }
      }),
    )
  }

  /** Made once and kept, since new keys would silence every device. */
  async keys(): Promise<Keys> {
    const { generateVAPIDKeys } = await import('web-push')
    const kept = this.#db.prepare<[], Keys>('SELECT * FROM board_push_keys').get()
    if (kept) return kept
    const keys = generateVAPIDKeys()
    this.#db
      .prepare(
        'INSERT INTO board_push_keys (publicKey, privateKey) VALUES (@publicKey, @privateKey)',
      )
      .run(keys)
    return keys
  }

  isSubscribed(session: string): boolean {
    return this.#subscription(session) !== undefined
  }

  #subscribe(session: string, subscription: Subscription): object {
    if (!this.#trusts(subscription.endpoint)) {
      const service = URL.parse(subscription.endpoint)?.origin ?? 'That'
      const fix = 'If it is your browser’s, add it to the board’s pushServices in the config.'
      throw new GangwayError('FORBIDDEN', `${service} is not a known push service.`, fix)
    }
    try {
      ECDH.convertKey(subscription.p256dh, 'prime256v1', 'base64url')
    } catch {
      throw new GangwayError('INVALID_ARGUMENTS', 'p256dh is not a P-256 key.', 'Subscribe again.')
    }
    this.#db
      .prepare('REPLACE INTO board_push_subscriptions VALUES (@session, @endpoint, @p256dh, @auth)')
      .run({ session, ...subscription })
    return {}
  }

  #unsubscribe(session: string): object {
    this.#db.prepare('DELETE FROM board_push_subscriptions WHERE session = ?').run(session)
    return {}
  }

  #trusts(endpoint: string): boolean {
    const origin = URL.parse(endpoint)?.origin ?? ''
    return KNOWN_SERVICES.test(origin) || this.#otherServices.includes(origin)
  }

  #sessions(): string[] {
    return this.#db
      .prepare<[], string>('SELECT session FROM board_push_subscriptions')
      .pluck()
      .all()
  }

  #subscription(session: string): Subscription | undefined {
    const query = 'SELECT * FROM board_push_subscriptions WHERE session = ?'
    return this.#db.prepare<[string], Subscription>(query).get(session)
  }

  #outbox(session: string): Outbox<string[]> {
    const outbox =
      this.#outboxes.get(session) ??
      this.gangway.outbox<string[]>(
        `push ${session}`,
        (needs, { signal }) => this.#deliver(session, needs, signal),
        { fold: (waiting) => waiting.flat() },
      )
    this.#outboxes.set(session, outbox)
    return outbox
  }

  async #deliver(session: string, ids: string[], signal: AbortSignal): Promise<void> {
    const { gangway } = this
    const owner = gangway.caller(session)
    const subscription = this.#subscription(session)
    if (!owner || !subscription || !this.#trusts(subscription.endpoint))
      return void this.#unsubscribe(session)
    const [first, ...others] = gangway.mask(
      gangway.needs.list(owner).filter(({ id }) => ids.includes(id)),
    )
    // It was dealt with while this waited.
    if (!first) return

    const { endpoint, p256dh, auth } = subscription
    const message = { web_push: 8030, notification: notification(first, others) }
    // Push services want an HTTPS address or a mailbox, by which to know the sender.
    const subject = gangway.publicUrl.startsWith('https:') ? gangway.publicUrl : NO_ADDRESS
    const { generateRequestDetails } = await import('web-push')
    const vapidDetails = { subject, ...(await this.keys()) }
    const { headers, body } = generateRequestDetails(
      { endpoint, keys: { p256dh, auth } },
      JSON.stringify(message),
      { vapidDetails, TTL: KEPT_BY_SERVICE_SECONDS, urgency: 'high' },
    )
    try {
      await gangway
        .webhook('The push service', endpoint)
        .deliver(new Uint8Array(body), headers, signal)
    } catch (error) {
      const status = error instanceof Error && 'status' in error && error.status
      // With these, the service says that the browser has dropped the subscription.
      if (status !== 404 && status !== 410) throw error
      this.#unsubscribe(session)
    }
  }
}

function notification(need: Need, others: Need[]) {
  const { id, kind, agent, job, summary, url } = need
  const who = agent ?? (job ? 'A job' : 'A call')
  const title = others[0] ? `${others.length + 1} things need you` : `${who} ${TITLES[kind]}`
  const body = [summary, ...others.map((other) => other.summary)].join('\n')
  return {
    title: cutText(title, TITLE_CHARS),
    body: cutText(body, BODY_CHARS),
    navigate: url,
    tag: id,
  }
}
