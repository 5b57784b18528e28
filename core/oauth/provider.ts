import oauth2, { type OAuth2Namespace } from '@fastify/oauth2'
import Fastify, { type FastifyReply, type FastifyRequest } from 'fastify'
import pTimeout from 'p-timeout'
import Type from 'typebox'
import { Compile } from 'typebox/compile'
import type { Config } from '../config/config.js'
import { messageOf } from '../../protocol/errors.js'
import type { Identity } from './accounts.js'
import { OAuthError } from './error.js'
import { CALLBACK_PATH } from './metadata.js'
import type { Policy } from './policy.js'
import { GOOGLE_ISSUER } from './settings.js'

/** Short enough for `status`, which gives a check 4 s. */
const DISCOVERY_DEADLINE_MS = 3500
const REQUEST_DEADLINE_MS = 10_000

const userinfo = Compile(
  Type.Object({
    sub: Type.String({ minLength: 1, maxLength: 255 }),
    email: Type.String({ minLength: 1, maxLength: 320 }),
    email_verified: Type.Optional(Type.Unknown()),
  }),
)

/** How the library throws a refusal from the token endpoint. */
const tokenRefusal = Compile(
  Type.Object({ data: Type.Object({ payload: Type.Object({ error: Type.String() }) }) }),
)

/** Google, or the OpenID provider in its place. It says who someone is; its tokens are not kept. */
export class Provider {
  /** Whether it turned down the gateway's client id or secret when it last saw them. */
  rejectsCredentials = false
  #library: Promise<OAuth2Namespace> | undefined
  #probing: Promise<unknown> | undefined

  constructor(
    private readonly policy: Policy,
    private readonly config: Config,
  ) {}

  get callbackUri(): string {
    return `${this.config.publicUrl}${CALLBACK_PATH}`
  }

  /** Finds the provider's endpoints, on first need. A failure is forgotten, so the next need retries. */
  discover(): Promise<OAuth2Namespace> {
    return (this.#library ??= this.#load().catch((error: unknown) => {
      this.#library = undefined
      throw this.#unavailable(error)
    }))
  }

  /** Asks the provider now, since endpoints that were once found do not show that it is up. */
  async probe(): Promise<void> {
    await (this.#probing ??= this.#load().finally(() => (this.#probing = undefined))).catch(
      (error: unknown) => Promise.reject(this.#unavailable(error)),
    )
  }

  /** Sets the cookies for the trip. Returns where to send the browser, and the `state` it will bring back. */
  async depart(request: FastifyRequest, reply: FastifyReply, chooseAccount = false) {
    const url = new URL(await (await this.discover()).generateAuthorizationUri(request, reply))
    if (chooseAccount && !url.searchParams.has('prompt')) url.searchParams.set('prompt', 'login')
    return { url: url.href, state: url.searchParams.get('state') ?? '' }
  }

  async identify(request: FastifyRequest, reply: FastifyReply): Promise<Identity> {
    const library = await this.discover()
    const ask = async () => {
      const { token } = await library.getAccessTokenFromAuthorizationCodeFlow(request, reply)
      this.rejectsCredentials = false
      return library.userinfo(token.access_token)
    }
    const answer: unknown = await pTimeout(ask(), {
      milliseconds: REQUEST_DEADLINE_MS,
      fallback: tooSlow,
    }).catch((error: unknown) => Promise.reject(this.#explain(error)))
    // The library hands over the body of an HTTP error as if it were the answer.
    if (!userinfo.Check(answer)) {
      const problem = `${this.policy.provider} did not say who you are.`
      throw new OAuthError('access_denied', problem)
    }
    return { subject: answer.sub, address: answer.email, verified: answer.email_verified === true }
  }

  /** The plugin fetches as it registers, and failing stops its app. So it gets an app of its own. */
  async #load(): Promise<OAuth2Namespace> {
    const { issuer, clientId, clientSecret } = this.policy
    const host = Fastify({ pluginTimeout: 0 }).register(oauth2, {
      name: 'provider',
      discovery: { issuer },
      credentials: {
        client: { id: clientId, secret: clientSecret },
        http: { timeout: REQUEST_DEADLINE_MS },
      },
      scope: ['openid', 'email'],
      pkce: 'S256',
      callbackUri: () => this.callbackUri,
      // Without this, Google picks for a phone that has several accounts. Others may refuse it.
      callbackUriParams: issuer === GOOGLE_ISSUER ? { prompt: 'select_account' } : {},
      hostPrefixedCookies: this.config.publicUrl.startsWith('https:'),
    })
    await pTimeout(Promise.resolve(host.ready()), {
      milliseconds: DISCOVERY_DEADLINE_MS,
      fallback: tooSlow,
    })
    return host.getDecorator<OAuth2Namespace>('provider')
  }

  #explain(error: unknown): OAuthError {
    const { provider } = this.policy
    const code = tokenRefusal.Check(error) ? error.data.payload.error : undefined
    if (code === 'invalid_client' || code === 'unauthorized_client') {
      this.rejectsCredentials = true
      const problem = `${provider} refused the client id or secret in this gateway's config.`
      return new OAuthError('temporarily_unavailable', problem)
    }
    if (code === 'invalid_grant' || code === 'invalid_request') {
      const problem = `${provider} did not accept this sign-in.`
      return new OAuthError('invalid_request', problem)
    }
    return this.#unavailable(error)
  }

  #unavailable(error: unknown): OAuthError {
    const problem = `The gateway got no usable answer from ${this.policy.provider}. Try again shortly.`
    const inner = error instanceof Error && 'innerError' in error ? error.innerError : error
    // Only the message is kept: the error itself holds the request, and so the client secret.
    const cause = messageOf(inner).replace(/\s+/g, ' ').slice(0, 200)
    return Object.assign(new OAuthError('temporarily_unavailable', problem), { cause })
  }
}

function tooSlow(): never {
  throw new Error('it took too long')
}
