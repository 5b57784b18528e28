// The sessions that opencode's terminals have tabs for. Those of `opencode run` and of its app have none.
import { dirname } from 'node:path'
import { fieldAt, isObject, listAt, parseJson, textAt, type Site } from '../../../channels/index.js'
import { filesIn, readPart } from '../../../processes/files.js'
import { stateFolder } from './service.js'

const FILE_BYTES = 1024 * 1024

export class Tabs {
  /** By session, when its tab was seen to open. That is 0 for those that were there at first. */
  #openedAt: Map<string, number> | undefined

  constructor(private readonly site: Site) {}

  async read(): Promise<ReadonlyMap<string, number>> {
    const { home, around } = this.site
    const paths = await filesIn(
      stateFolder(home, around.machine),
      '*/tui/tabs.json',
      around.machine,
    )
    for (const path of paths) this.site.watch(dirname(path))
    const files = await Promise.all(
      paths.map(async (path) => parseJson(await readPart(path, FILE_BYTES))),
    )
    // One is being rewritten.
    if (files.includes(undefined)) return this.#openedAt ?? new Map()
    const ids = files
      .flatMap(groupsIn)
      .flatMap((group) => listAt(group, 'tabs'))
      .flatMap((tab) => textAt(tab, 'sessionID') ?? [])
    const known = this.#openedAt
    return (this.#openedAt = new Map(
      ids.map((id) => [id, known ? (known.get(id) ?? Date.now()) : 0]),
    ))
  }
}

function groupsIn(file: unknown): unknown[] {
  const byFolder = fieldAt(file, 'cwd')
  return [fieldAt(file, 'global'), ...(isObject(byFolder) ? Object.values(byFolder) : [])]
}
