import { createHash, randomBytes } from 'node:crypto'
import { GangwayError, type Gangway, type ToolContext } from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'

export const LINK_PREFIX = '/files/'
export const MAX_LINK_MS = 7 * DAY_MS
const MAX_LIVE_LINKS = 10_000
/** Until then a dead link can say why it no longer works. */
const KEPT_AFTER_EXPIRY_MS = 7 * DAY_MS

const MIGRATIONS = [
  `CREATE TABLE file_links (
     hash TEXT PRIMARY KEY,
     caller_id TEXT NOT NULL,
     account TEXT NOT NULL,
     computer TEXT NOT NULL,
     terms TEXT NOT NULL,
     expires_at INTEGER NOT NULL,
     spent INTEGER NOT NULL DEFAULT 0
   ) STRICT;
   CREATE INDEX file_links_expiry ON file_links (expires_at);
   CREATE INDEX file_links_caller ON file_links (caller_id, expires_at)`,
]

export interface DownloadTerms {
  kind: 'download'
  path: string
  size: number
  /** The file as it was when it was shared. */
  version: string
}

export interface UploadTerms {
  kind: 'upload'
  path: string
  isFolder: boolean
  ifExists: 'fail' | 'overwrite'
}

export interface Link<Terms = DownloadTerms | UploadTerms> {
  hash: string
  callerId: string
  account: string
  computer: string
  terms: Terms
  expiresAt: number
  spent: boolean
}

type Row = Omit<Link, 'terms' | 'spent'> & { terms: string; spent: number }

/** The links that `share_file` and `request_file` have made. Only the hash of each secret is stored. */
export class Links {
  readonly #db
  /** Links that were used while the database could not be written. */
  readonly #spentUnsaved = new Set<string>()

  constructor(private readonly gangway: Gangway) {
    this.#db = gangway.migrate('file-links', MIGRATIONS)
  }

  /** The URL ends in a slash, after which `curl -T` adds the file's name. */
  create(terms: Link['terms'], expiresMs: number, { caller, computer, origin }: ToolContext) {
    if (origin === undefined) {
      const problem =
        'This gateway is reached through a relay that carries only its /mcp, so a link would lead nowhere.'
      const fix =
        'Give the gateway a name of its own with the relay’s --host, and set publicUrl to it.'
      throw new GangwayError('INVALID_CONFIG', problem, fix)
    }
    const now = Date.now()
    const cutoff = this.gangway.cutoff(KEPT_AFTER_EXPIRY_MS)
    this.#db.prepare('DELETE FROM file_links WHERE expires_at < ?').run(cutoff)
    const live = this.#db
      .prepare('SELECT count(*) FROM file_links WHERE caller_id = ? AND expires_at > ?')
      .pluck()
      .get(caller.id, now)
    if (Number(live) >= MAX_LIVE_LINKS) {
      const problem = `This token already has ${MAX_LIVE_LINKS} links.`
      throw new GangwayError('RATE_LIMITED', problem, 'Wait until some have expired.')
    }
    const secret = randomBytes(24).toString('base64url')
    const expiresAt = now + expiresMs
    this.#db
      .prepare(
        `INSERT INTO file_links (hash, caller_id, account, computer, terms, expires_at)
         VALUES (@hash, @callerId, @account, @computer, @terms, @expiresAt)`,
      )
      .run({
        hash: hashOf(secret),
        callerId: caller.id,
        account: caller.account,
        computer: computer.name,
        terms: JSON.stringify(terms),
        expiresAt,
      })
    return {
      url: `${origin}${LINK_PREFIX}${secret}/`,
      expiresAt: new Date(expiresAt).toISOString(),
    }
  }

  find(secret: string): Link {
    const row = this.#db
      .prepare<[string], Row>(
        `SELECT hash, caller_id AS callerId, account, computer, terms, expires_at AS expiresAt, spent
         FROM file_links WHERE hash = ?`,
      )
      .get(hashOf(secret))
    if (row)
      return { ...row, terms: JSON.parse(row.terms) as Link['terms'], spent: row.spent === 1 }
    const fix = 'Check that all of it was copied, or ask for a new one.'
    throw new GangwayError('NOT_FOUND', 'There is no such link.', fix)
  }

  /** Throws unless the link may be used now. */
  check(link: Link): void {
    this.checkMaker(link)
    if (link.spent || this.#spentUnsaved.has(link.hash))
      throw dead('It takes one file, and has received it.')
    if (link.expiresAt <= Date.now()) throw dead('It has expired.')
  }

  checkMaker({ callerId }: Link): void {
    if (!this.gangway.caller(callerId)) throw dead('The token that made it no longer works.')
  }

  spend({ hash }: Link): void {
    this.#spentUnsaved.add(hash)
    this.#db.prepare('UPDATE file_links SET spent = 1 WHERE hash = ?').run(hash)
    this.#spentUnsaved.delete(hash)
  }
}

const hashOf = (secret: string) => createHash('sha256').update(secret).digest('hex')

const dead = (why: string) => new GangwayError('LINK_EXPIRED', why, 'Ask for a new link.')
