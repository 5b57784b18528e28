import { sha256 } from '../auth/secrets.js'
import { shellJoin } from '../../protocol/shell-words.js'
import type { Enrolment } from '../computer/transport.js'
import { isLoopback } from '../config/address.js'
import { GangwayError } from '../../protocol/errors.js'
import { formatVersion } from '../../protocol/keeper.js'
import { readShipped, releaseFor } from './release.js'

const built = new Map<string, { text: string; hash: string }>()

/** The one file that a computer downloads: install.sh, carrying the keeper and the link program. */
export function installerFor(enrolment: Enrolment): { text: string; hash: string } {
  const known = built.get(enrolment.program)
  if (known) return known
  const { files, version } = releaseFor(enrolment)
  const encode = (text: string) => Buffer.from(text).toString('base64')
  const text = readShipped('install.sh')
    .replace('@KEEPER@', encode(files.script))
    .replace('@KEEPER_PROGRAM@', encode(files.program))
    .replace('@KEEPER_VERSION@', encode(formatVersion(version)))
    .replace('@LINK@', encode(files.link))
  const installer = { text, hash: sha256(text) }
  built.set(enrolment.program, installer)
  return installer
}

interface CommandParts {
  url: string
  hash: string
  secret: string
  settings: Record<string, string>
}

/** The line to paste. The secret is a variable, so that it is in no program's arguments. */
export function enrolCommand({ url, hash, secret, settings }: CommandParts): string {
  const pairs = Object.entries(settings).map(([name, value]) => `${name}=${value}`)
  const steps = [
    'f=$(mktemp)',
    `trap 'rm -f "$f"' EXIT`,
    `curl -fsS --max-time 120 ${shellJoin([url])} -o "$f"`,
    // macOS has only the second, and BusyBox's takes no long option.
    `echo "${hash}  $f" | $(command -v sha256sum || echo shasum -a 256) -c -`,
    `GANGWAY_SECRET=${secret} sh "$f" ${shellJoin(pairs)}`,
  ]
  return `(${steps.join(' && ')})`
}

/** Returns warnings, or throws if the address must not be used. */
export function checkDownloadUrl(url: string): string[] {
  const { origin, hostname, protocol } = new URL(url)
  if (isLoopback(hostname)) {
    return [
      `${origin} is a loopback address, so this command works only on the gateway's own machine. For another computer, set publicUrl to an https:// address that it can reach.`,
    ]
  }
  if (protocol === 'https:') return []
  throw new GangwayError(
    'INVALID_CONFIG',
    `${origin} is plain HTTP, which is not safe for a gateway that other computers reach.`,
    'Put it behind TLS, as docs/guides/deployment.md shows, and give its https:// address in the config.',
  )
}
