import { isLoopback } from '../config/address.js'
import type { Check } from '../status/check.js'
import type { Policy } from './policy.js'
import type { Provider } from './provider.js'
import { GOOGLE_ISSUER } from './settings.js'

/** The lines of `status` about sign-in. Any token can read them, so they name no address. */
export async function signInChecks(
  policy: Policy,
  provider: Provider,
  publicUrl: string,
): Promise<Check[]> {
  const detail = `The redirect URI to give ${policy.provider} is ${provider.callbackUri}`
  return [
    { name: 'sign-in', ok: true, detail },
    checkAccounts(policy),
    checkCredentials(policy, provider.rejectsCredentials),
    await checkProvider(policy, provider),
    checkUrl(publicUrl),
  ]
}

function checkAccounts({ allow: { length } }: Policy): Check {
  const name = 'sign-in accounts'
  if (length > 0)
    return { name, ok: true, detail: `${length} address${length > 1 ? 'es' : ''} may sign in.` }
  const fix = 'Add your address to auth.google.allow, and restart.'
  return { name, ok: false, detail: 'The allow list is empty, so nobody can sign in.', fix }
}

export function checkCredentials(policy: Policy, rejected: boolean): Check {
  const { issuer, provider, clientId, clientSecret } = policy
  const name = 'sign-in client'
  const fix = `Copy auth.google.clientId and clientSecret from ${provider} again, and restart.`
  const failed = (detail: string) => ({ name, ok: false, detail, fix })
  if (!clientId || !clientSecret) return failed('The client id or secret is empty.')
  if (issuer === GOOGLE_ISSUER && !clientId.endsWith('.apps.googleusercontent.com'))
    return failed('A client id from Google ends in .apps.googleusercontent.com; this one does not.')
  if (rejected) return failed(`${provider} refused the client id or secret at the last sign-in.`)
  return { name, ok: true, detail: 'The client id and secret are set. A sign-in tests them.' }
}

async function checkProvider({ issuer }: Policy, provider: Provider): Promise<Check> {
  const name = 'sign-in provider'
  try {
    await provider.probe()
    return { name, ok: true, detail: `${issuer} answers.` }
  } catch (error) {
    const cause = error instanceof Error ? error.cause : error
    return {
      name,
      ok: false,
      detail: `Cannot read the OpenID configuration of ${issuer} (${String(cause)}). Tokens already issued still work.`,
      fix: 'Check auth.google.issuer and this server’s network. Every sign-in tries again.',
    }
  }
}

export function checkUrl(publicUrl: string): Check {
  const name = 'sign-in URL'
  const { hostname, port } = new URL(publicUrl)
  if (!isLoopback(hostname) && port === '')
    return { name, ok: true, detail: `The connector’s URL is ${publicUrl}/mcp` }
  return {
    name,
    ok: false,
    optional: true,
    detail: `claude.ai cannot reach ${publicUrl}, though other clients may.`,
    fix: 'For claude.ai, set publicUrl to a public https:// name on port 443.',
  }
}
