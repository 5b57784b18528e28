import { sha256 } from '../auth/secrets.js'
import { isRecord } from '../schema/json-schema.js'

const MAX_TEXT = 1000
const MAX_TOTAL = 8000
const MAX_DEPTH = 6
const SHORTEST_SECRET = 8
const SECRET_KEY =
  /token|secret|passw|passphrase|credential|authoriz|cookie|(api|_|-)key|(^|_)(auth|pass|pwd)$/i
/** Files that are written to hold secrets. */
const SECRET_FILE =
  /(^|\/)([^/]*\.(env|pem|key)|\.env([-._][^/]*|rc|~)|\.(netrc|npmrc|pypirc|pgpass)|id_[^/.]+|[^/]*(credentials|secrets?)(\.\w+)?|auth\.json)$/i
const CONTENT_KEY = /(content|text)$/i
const GANGWAY_TOKEN = /(gw_[0-9a-f]{8})_[\w-]{43}/g

/** A call's arguments as the audit log keeps them: bounded, and without the secrets we can tell. */
export function summarise(value: unknown, secrets: readonly string[]): string {
  const path = isRecord(value) && typeof value.path === 'string' ? value.path.slice(-255) : ''
  const isSecretFile = SECRET_FILE.test(path)
  const isSecret = (key: string) => SECRET_KEY.test(key) || (isSecretFile && CONTENT_KEY.test(key))
  const visit = (item: unknown, depth: number): unknown => {
    if (typeof item === 'string') return cut(redact(item, secrets), MAX_TEXT)
    if (typeof item !== 'object' || item === null) return item
    if (depth === MAX_DEPTH) return '[nested too deeply]'
    if (Array.isArray(item)) return item.map((inner) => visit(inner, depth + 1))
    if (!isRecord(item)) return item
    const entries = Object.entries(item).map(([key, inner]) => [
      redact(key, secrets),
      typeof inner === 'string' && isSecret(key) ? '[secret]' : visit(inner, depth + 1),
    ])
    return Object.fromEntries(entries)
  }

  const summary = visit(value ?? {}, 0)
  const json = JSON.stringify(summary)
  if (json.length <= MAX_TOTAL) return json
  // Each argument is cut by itself, so that padding one cannot push another out of the log.
  const parts = isRecord(summary) && Object.keys(summary).length <= 20 ? summary : { all: summary }
  const shorten = (part: unknown) =>
    typeof part === 'object' ? cut(JSON.stringify(part), MAX_TEXT) : part
  const entries = Object.entries(parts).map(([key, part]) => [cut(key, 100), shorten(part)])
  return JSON.stringify(Object.fromEntries(entries))
}

/** Text without Gangway's tokens, or the values that the config took from the environment. */
export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .reduce((rest, secret) => rest.replaceAll(secret, '[secret]'), text)
    .replace(GANGWAY_TOKEN, '$1_[secret]')
}

function cut(text: string, limit: number): string {
  if (text.length <= limit) return text
  return `${text.slice(0, limit)}… [${text.length} characters, sha256 ${sha256(text)}]`
}
