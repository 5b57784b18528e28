import { sha256 } from '../auth/secrets.js'
import type { Masker } from '../masking/masker.js'
import { MASK } from '../masking/spans.js'
import { isRecord } from '../schema/json-schema.js'

/** Of each argument of a call that acts. No task or message may be longer. */
const WHOLE_CHARS = 200_000
/** Of each argument of any other call, and of a file's contents. */
const BRIEF_CHARS = 1000
/** Masked beyond what is kept, so that a key which starts before the cut is whole. */
const OVERHANG_CHARS = 4000
const MAX_DEPTH = 6
const MAX_ARGUMENTS = 20
const MAX_KEY = 100
const SECRET_KEY =
  /token|secret|passw|passphrase|credential|authoriz|cookie|(api|_|-)key|(^|_)(auth|pass|pwd)$/i
/** Files that are written to hold secrets. */
const SECRET_FILE =
  /(^|\/)([^/]*\.(env|pem|key)|\.env([-._][^/]*|rc|~)|\.(netrc|npmrc|pypirc|pgpass)|id_[^/.]+|[^/]*(credentials|secrets?)(\.\w+)?|auth\.json)$/i
const CONTENT_KEY = /(content|text)$/i

/**
 * A call's arguments as the audit log keeps them: bounded, and masked. Each is cut by itself, so that
 * padding one cannot push another out of the log.
 */
export function summarise(value: unknown, masker: Masker, whole = false): string {
  const path = isRecord(value) && typeof value.path === 'string' ? value.path.slice(-255) : ''
  const isContent = (key: string) => path !== '' && CONTENT_KEY.test(key)
  const isSecret = (key: string) =>
    SECRET_KEY.test(key) || (isContent(key) && SECRET_FILE.test(path))
  const most = whole ? WHOLE_CHARS : BRIEF_CHARS

  const maskTexts = (item: unknown, key: string): unknown => {
    if (typeof item === 'string') return keep(item, isContent(key) ? BRIEF_CHARS : most, masker)
    if (Array.isArray(item)) return item.map((inner) => maskTexts(inner, key))
    return isRecord(item) ? mapEntries(item, maskTexts) : item
  }
  const summariseOne = (argument: unknown, key: string): unknown => {
    const json = typeof argument === 'object' ? JSON.stringify(argument) : ''
    // Too many small parts to look at one by one.
    return json.length > Math.max(most, 8 * BRIEF_CHARS)
      ? keep(json, most, masker)
      : maskTexts(argument, key)
  }
  const mapEntries = (record: Record<string, unknown>, map: typeof maskTexts) =>
    Object.fromEntries(
      Object.entries(record).map(([key, item]) => [keep(key, MAX_KEY, masker), map(item, key)]),
    )

  const given = withoutSecretValues(value ?? {}, isSecret, 0)
  const isFew = isRecord(given) && Object.keys(given).length <= MAX_ARGUMENTS
  return JSON.stringify(mapEntries(isFew ? given : { all: given }, summariseOne))
}

function withoutSecretValues(
  item: unknown,
  isSecret: (key: string) => boolean,
  depth: number,
): unknown {
  if (typeof item !== 'object' || item === null) return item
  if (depth === MAX_DEPTH) return '[nested too deeply]'
  const visit = (inner: unknown) => withoutSecretValues(inner, isSecret, depth + 1)
  if (Array.isArray(item)) return item.map(visit)
  const entries = Object.entries(item).map(([key, inner]) => [
    key,
    typeof inner === 'string' && isSecret(key) ? MASK : visit(inner),
  ])
  return Object.fromEntries(entries)
}

/** The hash is taken after masking, or a weak password could be guessed from it. */
function keep(text: string, limit: number, masker: Masker): string {
  const seen = limit + OVERHANG_CHARS
  const start = masker.maskInput(text.slice(0, seen))
  if (text.length <= limit || (text.length <= seen && start.length <= limit)) return start
  const hash = sha256(start + text.slice(seen))
  return `${start.slice(0, limit)}… [${text.length} characters, sha256 ${hash}]`
}
