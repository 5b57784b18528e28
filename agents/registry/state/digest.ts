import { createHash } from 'node:crypto'

/** Keys of needs and ids of questions are made with this, so it must never change. */
export function digest(text: string, length = 16): string {
  return createHash('sha256').update(text).digest('base64url').slice(0, length)
}
