import { setTimeout as sleep } from 'node:timers/promises'
import { GangwayError, Type, type Computer } from 'gangway-mcp/plugin'
import { Check } from 'typebox/value'
import type { Desktops } from '../../define.js'

const MAP_FILE = '~/.sand-window-assignments.json'

/** The host empties the map for a moment whenever it rewrites it. */
const READ_ATTEMPTS = 10
const RETRY_MS = 150
const BUSY_SECONDS = 30

const DisplayMap = Type.Object({ assignments: Type.Record(Type.String(), Type.Unknown()) })

export const desktops: Desktops = { displays: readDisplayMap, isBusy }

/** Which display each Bot has, by id. The file also holds tokens, so only the displays are returned. */
export function parseDisplayMap(text: string): Map<string, string> | undefined {
  let value: unknown
  try {
    value = JSON.parse(text)
  } catch {
    return undefined
  }
  if (!Check(DisplayMap, value)) return undefined
  const displays = new Map<string, string>()
  for (const [id, number] of Object.entries(value.assignments)) {
    const isNumber = typeof number === 'number' && Number.isSafeInteger(number) && number >= 0
    if (isNumber && !id.startsWith('sand-subagent-')) displays.set(id, `:${number}`)
  }
  return displays
}

async function readDisplayMap(computer: Computer): Promise<Map<string, string>> {
  for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
    const [file] = await computer.files.scan([MAP_FILE], { headBytes: 1024 * 1024 })
    if (!file) return new Map()
    const displays = parseDisplayMap(file.head ?? '')
    if (displays) return displays
    await sleep(RETRY_MS)
  }
  const problem = `The map of the Bots’ displays, ${MAP_FILE}, cannot be read.`
  throw new GangwayError('NO_DISPLAY', problem, 'Try again, or pass display instead of agent.')
}

/** Whether a Bot is driving a display. `find` uses the computer's clock, which may differ from ours. */
async function isBusy(computer: Computer, display: string): Promise<boolean> {
  const marker = `/tmp/sand-monitor-busy-${display.slice(1)}`
  const age = `-${BUSY_SECONDS / 60}`
  const { stdout } = await computer.exec(['find', marker, '-maxdepth', '0', '-mmin', age])
  return stdout !== ''
}
