import Type, { type Static } from 'typebox'
import { SCOPES } from '../auth/caller.js'
import type { Client, Clients } from './clients.js'
import { OAuthError } from './error.js'
import type { Parameters } from './parameters.js'
import { isAllowed, isRegistered } from './redirects.js'

/** It travels in a cookie, and a browser drops one of over 4 kB. */
const MAX_STATE_BYTES = 2048

/** What a client asks for, once it has been checked. */
export const Authorization = Type.Object({
  clientId: Type.String(),
  clientName: Type.String(),
  redirectUri: Type.String(),
  state: Type.Optional(Type.String()),
  challenge: Type.String(),
  scope: Type.Enum(SCOPES),
  /** What the client asked for, once `scope` is what the owner chose. */
  asked: Type.Optional(Type.Enum(SCOPES)),
  /** The provider must let the person choose an account. */
  chooseAccount: Type.Optional(Type.Boolean()),
  /** Who signed in, once the provider has said. */
  account: Type.Optional(Type.String()),
})
export type Authorization = Static<typeof Authorization>

export interface Addressee {
  client: Client
  redirectUri: string
}

/** Who is asking, and where to answer. Until this has passed, no refusal may be a redirect. */
export function readAddressee(
  query: Parameters,
  clients: Clients,
  additions: readonly string[],
): Addressee {
  const client = clients.find(query.required('client_id'))
  if (!client) {
    const problem =
      'This gateway does not know the app. If its client id is a URL, add it under auth.clients in the gateway’s config, and reload. Otherwise remove the connector and add it again.'
    throw new OAuthError('invalid_request', problem)
  }
  const [only, another] = client.redirectUris
  const redirectUri = query.optional('redirect_uri') ?? (another ? undefined : only)
  if (
    redirectUri === undefined ||
    !isAllowed(redirectUri, additions) ||
    !isRegistered(redirectUri, client.redirectUris)
  ) {
    const problem = 'The app asked to return to an address that is not allowed for it.'
    throw new OAuthError('invalid_request', problem)
  }
  return { client, redirectUri }
}

export function readAuthorization(
  query: Parameters,
  { client, redirectUri }: Addressee,
  publicUrl: string,
): Authorization {
  if (query.required('response_type') !== 'code')
    throw new OAuthError('unsupported_response_type', 'response_type must be code.')
  const challenge = query.required('code_challenge')
  if (query.optional('code_challenge_method') !== 'S256' || !/^[\w-]{43}$/.test(challenge))
    throw new OAuthError('invalid_request', 'code_challenge must be made by the method S256.')
  const state = query.optional('state')
  if (!fitsCookie(state))
    throw new OAuthError('invalid_request', `state may be at most ${MAX_STATE_BYTES} bytes.`)
  query.requireOwnResource(publicUrl)

  // Clients add scopes of their own, such as offline_access. They mean nothing here.
  const asked = query.optional('scope')?.split(/[ ,]/) ?? []
  const scope = SCOPES.findLast((each) => asked.includes(each)) ?? 'control'
  const chooseAccount = query.optional('prompt') === 'login' || undefined
  return {
    clientId: client.id,
    clientName: client.name,
    redirectUri,
    state,
    challenge,
    scope,
    chooseAccount,
  }
}

/** The `state` to send back with a refusal, which may be about that very parameter. */
export function stateToEcho(query: Parameters): string | undefined {
  try {
    const state = query.optional('state')
    return fitsCookie(state) ? state : undefined
  } catch {
    return undefined
  }
}

function fitsCookie(state = ''): boolean {
  return Buffer.byteLength(JSON.stringify(state)) - '""'.length <= MAX_STATE_BYTES
}
