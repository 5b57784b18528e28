// Adds the hook to Claude Code's settings, and takes it out again.
import { createHash } from 'node:crypto'
import { existsSync, readFileSync } from 'node:fs'
import * as fs from 'node:fs/promises'
import { join } from 'node:path'
import { codeOf, GangwayError, shellJoin } from 'gangway-mcp/program'
import {
  fieldAt,
  isObject,
  listAt,
  parseJson,
  textAt,
  type Installation,
} from '../../../channels/index.js'
import { socketsIn } from './hooks.js'

const HOOK_FILE = 'gangway-hook.cjs'
const WEEK_S = 7 * 24 * 3600

export async function setUp({ homes, ownFolder, hook }: Installation): Promise<string[]> {
  // Every file is read first, so that a bad one leaves all as they were.
  const files = homes
    .filter((home, at) => at === 0 || existsSync(home))
    .map((home) => readSettings(home))
  if (hook !== undefined) {
    await fs.mkdir(socketsIn(ownFolder), { recursive: true, mode: 0o700 })
    await replace(join(ownFolder, HOOK_FILE), hook)
  }
  const changed: string[] = []
  for (const file of files) {
    const isChanged = await (hook === undefined ? remove(file, ownFolder) : add(file, ownFolder))
    if (isChanged || hook !== undefined) changed.push(file.path)
  }
  if (hook === undefined) await fs.rm(ownFolder, { recursive: true, force: true })
  return changed
}

export function isSetUp(home: string, ownFolder: string): boolean {
  try {
    const { settings } = readSettings(home)
    return groupsIn(settings).some(isOurs) && existsSync(join(ownFolder, HOOK_FILE))
  } catch {
    return false
  }
}

function readSettings(home: string) {
  const path = join(home, 'settings.json')
  let text: string | undefined
  try {
    text = readFileSync(path, 'utf8')
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') throw error
  }
  // Trimming also takes off a byte-order mark.
  const settings = text?.trim() ? parseJson(text.trim()) : {}
  const [hooks, groups] = [
    fieldAt(settings, 'hooks'),
    fieldAt(settings, 'hooks', 'PermissionRequest'),
  ]
  if (isObject(settings) && isObject(hooks ?? {}) && Array.isArray(groups ?? []))
    return { home, path, text, settings }
  const problem = `Nothing was changed: ${path} is not JSON in the form of Claude Code’s settings.`
  throw new GangwayError('INVALID_CONFIG', problem, 'Correct it, and run this again.')
}
type SettingsFile = ReturnType<typeof readSettings>

async function add(file: SettingsFile, ownFolder: string): Promise<boolean> {
  const argv = [process.execPath, join(ownFolder, HOOK_FILE), file.home, socketsIn(ownFolder)]
  // If Node or the hook has gone, it still says nothing. `exec` lets Claude Code's signals reach it.
  const exists = `[ -x ${shellJoin(argv.slice(0, 1))} ] && [ -f ${shellJoin(argv.slice(1, 2))} ]`
  const command = `${exists} && NODE_OPTIONS= exec ${shellJoin(argv)} 2>/dev/null; exit 0`
  const written = textWith(file, [{ hooks: [{ type: 'command', command, timeout: WEEK_S }] }])
  if (written === file.text) return false
  const original = await withoutHook(file, ownFolder)
  const isNewHome = (await fs.mkdir(file.home, { recursive: true, mode: 0o700 })) !== undefined
  await replace(undoFile(file, ownFolder), JSON.stringify({ original, written, isNewHome }))
  await replace(file.path, written)
  return true
}

async function remove(file: SettingsFile, ownFolder: string): Promise<boolean> {
  const original = await withoutHook(file, ownFolder)
  if (original === file.text) return false
  await (original === undefined ? fs.rm(file.path) : replace(file.path, original))
  // This fails, as it should, once Claude Code has used the folder.
  if (fieldAt(await readUndo(file, ownFolder), 'isNewHome'))
    await fs.rmdir(file.home).catch(() => undefined)
  return true
}

/** The very text from before the set-up, unless the file has been changed since. */
async function withoutHook(file: SettingsFile, ownFolder: string): Promise<string | undefined> {
  if (!groupsIn(file.settings).some(isOurs)) return file.text
  const undo = await readUndo(file, ownFolder)
  if (textAt(undo, 'written') !== file.text) return textWith(file, [])
  const original = fieldAt(undo, 'original')
  return typeof original === 'string' ? original : undefined
}

function textWith({ settings, text = '' }: SettingsFile, ours: object[]): string {
  const others = groupsIn(settings).flatMap((group) => {
    if (!isObject(group) || !isOurs(group)) return [group]
    const hooks = listAt(group, 'hooks').filter((hook) => !isOurHook(hook))
    return hooks.length > 0 ? [{ ...group, hooks }] : []
  })
  const groups = [...others, ...ours]
  const hooks = {
    ...(isObject(settings.hooks) && settings.hooks),
    PermissionRequest: groups.length > 0 ? groups : undefined,
  }
  const changed = { ...settings, hooks: Object.values(hooks).some(Boolean) ? hooks : undefined }
  return `${JSON.stringify(changed, null, /^[ \t]+/m.exec(text)?.[0] ?? 2)}\n`
}

function groupsIn(settings: unknown): unknown[] {
  return listAt(settings, 'hooks', 'PermissionRequest')
}

function isOurs(group: unknown): boolean {
  return listAt(group, 'hooks').some(isOurHook)
}

function isOurHook(hook: unknown): boolean {
  return textAt(hook, 'command')?.includes(HOOK_FILE) === true
}

async function readUndo(file: SettingsFile, ownFolder: string): Promise<unknown> {
  return parseJson(await fs.readFile(undoFile(file, ownFolder), 'utf8').catch(() => ''))
}

function undoFile({ path }: SettingsFile, ownFolder: string): string {
  return join(
    ownFolder,
    `undo-${createHash('sha256').update(path).digest('hex').slice(0, 16)}.json`,
  )
}

/** In one step, and through a link, as people keep their settings in a repository. */
async function replace(path: string, text: string): Promise<void> {
  const real = await fs.realpath(path).catch(() => path)
  const { mode = 0o600 } = (await fs.stat(real).catch(() => undefined)) ?? {}
  const staged = `${real}.gangway-${process.pid}`
  await fs.writeFile(staged, text, { mode: 0o600 })
  await fs.chmod(staged, mode)
  await fs.rename(staged, real)
}
