import { isLoopback } from 'gangway-mcp/plugin'

/** The config's `url` as a base for paths: http(s), with no closing slash. */
export function parseRelayUrl(text: string): string {
  const url = URL.parse(text.trim().replace(/^ws/i, 'http'))
  const isBare = url && !url.username && !url.password && !url.search && !url.hash
  if (!isBare || !/^https?:$/.test(url.protocol))
    throw new Error('`url` must be the relay’s address alone, such as https://relay.example.com.')
  if (url.protocol === 'http:' && !isLoopback(url.hostname)) {
    throw new Error(
      '`url` is plain HTTP, which is safe only on loopback. Put the relay behind TLS, as docs/guides/relay.md shows, and give its https:// address.',
    )
  }
  return url.origin + url.pathname.replace(/\/+$/, '')
}
