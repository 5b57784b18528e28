// The Grok CLI's dialogs, from the events file of each open session. It can be steered only in a pane.
import { dirname, join } from 'node:path'
import {
  defineChannel,
  fieldAt,
  parseJson,
  permission,
  questionsIn,
  textAt,
  usualCall,
  type Ask,
  type Reader,
  type Session,
  type Site,
} from '../../channels/index.js'
import { readPart } from '../../processes/files.js'

const QUESTION_TOOL = 'ask_user_question'
const LIST_BYTES = 256 * 1024
/** A call that needs no dialog asks too, and is allowed at once. Its record in the log comes as late. */
const SETTLE_MS = 120
const UNSTARTED_MS = 500

class Events implements Reader {
  readonly wanted = /"(permission_(requested|resolved)|turn_(started|ended)|tool_completed)"/
  /** The permissions and questions that are open, oldest first. */
  open: { tool: string; time: string }[] = []

  see(line: unknown): void {
    const [type, tool = '', time = ''] = ['type', 'tool_name', 'ts'].map((key) => textAt(line, key))
    const closesOn = tool === QUESTION_TOOL ? 'tool_completed' : 'permission_resolved'
    const at = this.open.findIndex((each) => each.tool === tool)
    if (type === 'permission_requested') this.open.push({ tool, time })
    else if (type === 'turn_started' || type === 'turn_ended') this.open = []
    else if (type === closesOn && at >= 0) this.open.splice(at, 1)
  }
}

class Updates implements Reader {
  readonly wanted = /"(tool_call|tool_call_update|turn_completed)"/
  readonly pending = new Map<unknown, { tool: string; does?: 'command' | 'edit'; input: unknown }>()

  see(line: unknown): void {
    const update = fieldAt(line, 'params', 'update')
    const [type, id] = [textAt(update, 'sessionUpdate'), textAt(update, 'toolCallId')]
    if (type === 'turn_completed') this.pending.clear()
    if (type === 'tool_call') {
      const kind = textAt(update, '_meta', 'x.ai/tool', 'kind')
      const [tool = 'A tool', input] = [textAt(update, 'title'), fieldAt(update, 'rawInput')]
      this.pending.set(id, { tool, input, does: kind === 'execute' ? 'command' : 'edit' })
    }
    if (['completed', 'failed'].includes(textAt(update, 'status') ?? '')) this.pending.delete(id)
  }
}

async function lookAt(site: Site, entry: unknown): Promise<Session[]> {
  const [id = '', folder] = [textAt(entry, 'session_id'), textAt(entry, 'cwd')]
  const run = await site.around.processes.runOf(Number(fieldAt(entry, 'pid')))
  // A crash leaves its entry behind, and the pid may be used again.
  if (!run || !site.around.processes.runs.includes(run) || !/^[\w-]+$/.test(id)) return []
  const path = await site.find(`sessions/*/${id}/events.jsonl`)
  if (path === undefined) {
    site.around.wake(UNSTARTED_MS)
    return [{ id, run, folder }]
  }
  site.watch(path)
  const { open } = await site.follow(path, () => new Events()).read()
  const [first] = open
  if (!first) return [{ id, run, folder }]

  const updates = join(dirname(path), 'updates.jsonl')
  site.watch(updates)
  const { pending } = await site.follow(updates, () => new Updates()).read()
  const uses = [...pending.values()].filter(({ tool }) => open.some((each) => each.tool === tool))
  const calls = uses.map(({ tool, does, input }) => {
    return { ...usualCall(tool, does, input, folder), standIn: textAt(input, 'description') }
  })
  const restMs = Date.parse(first.time) + SETTLE_MS - Date.now()
  if (restMs > 0 && restMs <= SETTLE_MS) {
    site.around.wake(restMs)
    return [{ id, run, folder, calls }]
  }
  const call = calls.length === 1 ? calls[0] : undefined
  const asked = first.tool === QUESTION_TOOL && questionsIn(uses[0]?.input)
  const shown: Pick<Ask, 'questions' | 'call'> =
    asked && asked.length > 0
      ? { questions: asked }
      : {
          call,
          questions: permission(call, [], call ? undefined : `It wants to use ${first.tool}.`),
        }
  return [{ id, run, folder, calls, ask: { id: first.time, ...shown, unanswerable: 'keyboard' } }]
}

export const run = defineChannel((site) => ({
  async look() {
    // The list is replaced, and not rewritten, so it is its folder that is watched.
    site.watch(site.home)
    const known = site.keep('list', (): { entries: unknown[] } => ({ entries: [] }))
    const list = parseJson(await readPart(join(site.home, 'active_sessions.json'), LIST_BYTES))
    if (Array.isArray(list)) known.entries = list
    return (await Promise.all(known.entries.map((entry) => lookAt(site, entry)))).flat()
  },
}))
