// The calls that the Gemini CLI has logged and not finished. Only its screen shows that it is asking.
import {
  defineChannel,
  fieldAt,
  listAt,
  textAt,
  usualCall,
  type Reader,
  type Session,
  type Site,
} from '../../channels/index.js'
import { CLAIM_MS } from '../../processes/folder-logs.js'
import type { Run } from '../../processes/runs.js'

const UNSTARTED_MS = 500
const ENDINGS = ['success', 'error', 'cancelled']
const DOES = new Map<string, 'command' | 'edit'>([
  ['run_shell_command', 'command'],
  ['write_file', 'edit'],
  ['replace', 'edit'],
])

/** It logs a whole message again whenever a call in it changes. */
class Chat implements Reader {
  readonly wanted = /"type": ?"(gemini|user|info|error)"/
  pending: unknown[] = []

  see(line: unknown): void {
    if (textAt(line, 'id') === undefined) return
    const isOpen = (call: unknown) => !ENDINGS.includes(textAt(call, 'status') ?? '')
    this.pending = listAt(line, 'toolCalls').filter(isOpen)
  }
}

async function lookAt(site: Site, run: Run): Promise<Session[]> {
  const { processes, wake } = site.around
  wake(CLAIM_MS)
  const { current: id } = await processes.sessionsOf(run)
  const path =
    id && /^[\w-]+$/.test(id) && (await site.find(`tmp/*/chats/session-*-${id.slice(0, 8)}.jsonl`))
  if (!path) {
    if (id) wake(UNSTARTED_MS)
    return []
  }
  site.watch(path)
  const { folder } = await processes.placeOf(run)
  const { pending } = await site.follow(path, () => new Chat()).read()
  const calls = pending.map((each) => {
    const tool = textAt(each, 'name') ?? 'A tool'
    return usualCall(
      tool,
      DOES.get(tool),
      fieldAt(each, 'args'),
      textAt(each, 'args', 'dir_path') ?? folder,
    )
  })
  return [{ id, calls }]
}

export const run = defineChannel((site) => ({
  async look() {
    const terminals = (await site.runs()).filter(({ isHeadless }) => !isHeadless)
    return (await Promise.all(terminals.map((each) => lookAt(site, each)))).flat()
  },
}))
