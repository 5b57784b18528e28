import type { Computer } from 'gangway-mcp/plugin'

interface Version {
  path: string
  /** Changes whenever the log does. */
  version: string
}

/** What was read from each of a computer's logs. Most agents are idle, so few need reading again. */
export class LogCache<Value> {
  readonly #known = new Map<string, Map<string, { version: string; value: Value }>>()

  /** Values by path. A log that `read` leaves out has none, and logs not named here are forgotten. */
  async get(
    computer: Computer,
    logs: readonly Version[],
    read: (changed: string[]) => Promise<ReadonlyMap<string, Value>>,
  ): Promise<Map<string, Value>> {
    const earlier = this.#known.get(computer.name)
    const isKnown = ({ path, version }: Version) => earlier?.get(path)?.version === version
    const changed = logs.filter((log) => !isKnown(log)).map(({ path }) => path)
    const fresh = changed.length > 0 ? await read(changed) : undefined

    const current = new Map<string, { version: string; value: Value }>()
    for (const log of logs) {
      const value = isKnown(log) ? earlier?.get(log.path)?.value : fresh?.get(log.path)
      if (value !== undefined) current.set(log.path, { version: log.version, value })
    }
    this.#known.set(computer.name, current)
    return new Map([...current].map(([path, { value }]) => [path, value]))
  }
}
