import { basename, dirname } from 'node:path'
import { escapeGlob, GangwayError, type Computer } from 'gangway-mcp/plugin'
import { oneLine } from '../../logs/cuts.js'
import { listAt, parseJson, textAt } from '../../logs/fields.js'
import type { Agent } from '../../logs/source.js'

const MAX_PROFILE_BYTES = 256 * 1024

export interface Bot extends Agent {
  name: string
  /** It runs on the vendor's servers, and its own logs here have stopped growing. */
  isRemote: boolean
}

/** The roster is the `agents` folder. A Bot whose profile is missing or torn goes by its id. */
export async function readProfiles(computer: Computer, dir: string): Promise<Bot[]> {
  const folders = `${escapeGlob(dir)}/agents/*`
  const [entries, files] = await Promise.all([
    computer.files.scan([folders]),
    computer.files.scan([`${folders}/profile.json`, `${folders}/group.json`], {
      headBytes: MAX_PROFILE_BYTES,
      guarded: 'secrets',
    }),
  ])
  const closed = entries.find(({ path, error }) => error && basename(path) === 'agents')
  if (closed?.error) throw new GangwayError('FAILED', closed.error, 'Check its owner and mode.')
  const contents = new Map(files.map(({ path, head }) => [path, parseJson(head)]))
  const nameOf = (folder: string) =>
    oneLine(textAt(contents.get(`${folder}/profile.json`), 'name') ?? '', 200) || basename(folder)

  return entries
    .filter(({ type, path }) => type === 'folder' && !basename(path).startsWith('.'))
    .map(({ path }) => {
      const profile = contents.get(`${path}/profile.json`)
      const group = contents.get(`${path}/group.json`)
      const members = listAt(group, 'memberIds')
        .filter((id) => typeof id === 'string')
        .map((id) => nameOf(`${dirname(path)}/${id}`))
      const about = textAt(profile, 'description') ?? textAt(profile, 'title')
      return {
        id: basename(path),
        name: nameOf(path),
        description: about && oneLine(about, 160),
        members: group === undefined ? undefined : members,
        standing: group === undefined,
        isRemote: textAt(profile, 'harness') === 'temporal',
      }
    })
}
