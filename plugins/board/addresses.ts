// Where things are on the board. The gateway and the page both use this file.
// A place is named in the URL's fragment, so agents' names reach no proxy's log.

export function address(...parts: string[]): string {
  return `#/${parts.map(encodeURIComponent).join('/')}`
}

/** The parts that `address` was given. One that was garbled on its way is kept as it is. */
export function partsOf(fragment: string): string[] {
  const decode = (part: string) => {
    try {
      return decodeURIComponent(part)
    } catch {
      return part
    }
  }
  return fragment.replace(/^#\/?/, '').split('/').map(decode)
}
