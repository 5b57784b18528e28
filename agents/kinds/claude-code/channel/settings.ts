// What the settings of the user and of the project say of a session.
import { join } from 'node:path'
import { listAt, parseJson, textAt } from '../../../channels/index.js'
import { readPart } from '../../../processes/files.js'

const FILES = ['settings.json', 'settings.local.json']
const MOST_BYTES = 1024 * 1024

export async function settingsOf(home: string, folder = '/') {
  const paths = [home, join(folder, '.claude')].flatMap((each) =>
    FILES.map((name) => join(each, name)),
  )
  const all = await Promise.all(
    paths.map(async (path) => parseJson((await readPart(path, MOST_BYTES)).trim())),
  )
  const matchers = all
    .flatMap((each) => listAt(each, 'hooks', 'PreToolUse'))
    .map((group) => textAt(group, 'matcher') ?? '*')
  return {
    modes: all.flatMap((each) => textAt(each, 'permissions', 'defaultMode') ?? []),
    refusesMessages: all.some((each) => textAt(each, 'crossSessionInbound') === 'refuse'),
    /** Whether a hook can change a call of this tool. A matcher that is a pattern is taken to fit. */
    mayRewrite: (tool: string) =>
      matchers.some((matcher) => !/^[\w|]+$/.test(matcher) || matcher.split('|').includes(tool)),
  }
}
