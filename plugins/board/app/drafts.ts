import type { Host } from './host.js'

/** What the browser's storage had no room for. It lasts as long as the tab. */
const overflow = new Map<string, string>()

/** Where the board keeps text that was typed and not sent. */
export const drafts: Host['drafts'] = {
  getItem: (key) => overflow.get(key) ?? localStorage.getItem(key),
  setItem(key, text) {
    drafts.removeItem(key)
    try {
      localStorage.setItem(key, text)
    } catch {
      overflow.set(key, text)
    }
  },
  removeItem(key) {
    overflow.delete(key)
    localStorage.removeItem(key)
  },
}
