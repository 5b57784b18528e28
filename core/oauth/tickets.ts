import { Signer } from '@fastify/cookie'
import Type from 'typebox'
import { Compile } from 'typebox/compile'
import { newSecret, sha256 } from '../auth/secrets.js'
import { MINUTE_MS } from '../../protocol/time-units.js'
import type { Store } from '../store/store.js'
import { Authorization } from './authorization.js'
import { OAuthError } from './error.js'

const MIGRATIONS = ['CREATE TABLE oauth_key (one INTEGER PRIMARY KEY, secret TEXT NOT NULL) STRICT']
const TICKET_LIFE_MS = 15 * MINUTE_MS

/**
 * `asked` is in the consent form. `approved` is in a cookie while the browser is at Google. `identified`
 * is in the form that asks about an earlier, wider grant.
 */
type Stage = 'asked' | 'approved' | 'identified'

const ticket = Compile(Type.Tuple([Type.String(), Type.Number(), Authorization]))

/**
 * A sign-in under way is signed and carried by the browser. The gateway stores nothing until an
 * allowed account has signed in, so strangers can neither fill it nor push the owner's attempt out.
 */
export class Tickets {
  readonly #signer: Signer

  constructor(store: Store) {
    const db = store.migrate('core/oauth/key', MIGRATIONS)
    db.prepare('INSERT OR IGNORE INTO oauth_key (one, secret) VALUES (1, ?)').run(newSecret())
    this.#signer = new Signer(String(db.prepare('SELECT secret FROM oauth_key').pluck().get()))
  }

  /** `tie` is a secret that must be shown with the ticket, and that only one browser has. */
  write(stage: Stage, tie: string, authorization: Authorization, now = Date.now()): string {
    const content = JSON.stringify([mark(stage, tie), now + TICKET_LIFE_MS, authorization])
    return this.#signer.sign(Buffer.from(content).toString('base64url'))
  }

  /** An expired ticket grants nothing, but still says where the client is waiting. */
  read(stage: Stage, tie = '', text = ''): { authorization: Authorization; expired: boolean } {
    const { value } = this.#signer.unsign(text)
    const content: unknown = value && JSON.parse(Buffer.from(value, 'base64url').toString())
    if (ticket.Check(content)) {
      const [marked, expiresAt, authorization] = content
      if (marked === mark(stage, tie)) return { authorization, expired: expiresAt <= Date.now() }
    }
    throw new OAuthError(
      'invalid_request',
      'This sign-in has expired, or was not started in this browser. Start again from the app, with cookies allowed.',
    )
  }
}

function mark(stage: Stage, tie: string): string {
  return sha256(`${stage} ${tie}`)
}
