import { computerTag } from '../wire/paths.js'
import { keepDialling } from '../wire/redial.js'
import { Refusal } from '../wire/refusal.js'
import { serveGateway } from './serve-gateway.js'
import { dialGateway, HOST_KEY_FILE, keyIn, setting } from './settings.js'

/**
 * Dials, and dials again, since the keeper's own retries would be too slow. Resolves only when the
 * gateway says that it does not know this computer.
 */
export async function holdLink(): Promise<void> {
  const keys = { hostKey: setting(HOST_KEY_FILE), gatewayKey: keyIn('gateway-key') }
  const own = keyIn(HOST_KEY_FILE)
  const tag = computerTag(`${own.type} ${own.getPublicSSH().toString('base64')}`)
  const unknown = new AbortController()
  let lastNews = ''
  const report = (news: string) => {
    if (news !== lastNews) console.error(`${new Date().toISOString()} ${news}`)
    lastNews = news
  }
  // A full disk under the log must not end the link.
  process.stderr.on('error', () => undefined)

  await keepDialling(async () => {
    try {
      const wasGateway = await serveGateway(await dialGateway('link', tag), keys)
      report(wasGateway ? 'The link ended.' : 'What answered did not prove to be the gateway.')
    } catch (error) {
      report(error instanceof Error ? error.message : String(error))
      const cause = error instanceof Error && error.cause
      if (cause instanceof Refusal && cause.reason === 'unknown') unknown.abort()
    }
  }, unknown.signal)
}
