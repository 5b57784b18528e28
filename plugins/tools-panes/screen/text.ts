import { createHash } from 'node:crypto'

/** Every message starts so, which also keeps it from being a slash command or a shell escape. */
export const OPENING = 'Message from'

/** Only the letters and digits, which survive however an agent wraps and frames a text. */
export function squeeze(text: string): string {
  return text.replace(/[^\p{L}\p{N}]+/gu, '')
}

export function digest(text: string, length = 16): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, length)
}

/** Cuts the end off a text that is too long, and marks the cut. */
export function shorten(text: string, length: number): string {
  return text.length > length
    ? `${text.slice(0, length - 1).replace(/\p{Surrogate}$/u, '')}…`
    : text
}
