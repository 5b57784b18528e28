// What a thread's log tells of the calls that have no outcome yet. It never says that a dialog is open.
import {
  commandCall,
  fieldAt,
  otherCall,
  parseJson,
  patchCall,
  textAt,
  type Call,
  type Reader,
} from '../../../channels/index.js'

/** A patch alone, or given to `apply_patch` in a here-document with no other command. */
const PATCH =
  /^(?:apply_patch <<'?(\w+)'?\n)?(?<patch>\*\*\* Begin Patch\n[^]*\n\*\*\* End Patch)(?:\n\1)?\s*$/
const PATCHED_FILE = /^\*\*\* (?:Add|Update|Delete) File: (.+)$/gm
const TURN_EDGES = ['task_started', 'task_complete', 'turn_aborted']

export class ThreadLog implements Reader {
  readonly wanted =
    /"type":"(\w+_call(_output)?|turn_context|task_started|task_complete|turn_aborted)"/
  /** By the call's id. */
  readonly pending = new Map<string | undefined, Call>()
  folder: string | undefined

  see(line: unknown): void {
    const payload = fieldAt(line, 'payload')
    const [type = '', id] = [textAt(payload, 'type'), textAt(payload, 'call_id')]
    if (textAt(line, 'type') === 'turn_context') this.folder = textAt(payload, 'cwd')
    else if (TURN_EDGES.includes(type)) this.pending.clear()
    else if (type.endsWith('_output')) this.pending.delete(id)
    else if (type.endsWith('_call') && id) this.pending.set(id, this.#callIn(payload))
  }

  #callIn(payload: unknown): Call {
    const tool = textAt(payload, 'name') ?? 'A tool'
    const input = parseJson(textAt(payload, 'arguments')) ?? fieldAt(payload, 'input')
    const folder = textAt(input, 'workdir') ?? this.folder
    const command = textAt(input, 'cmd') ?? textAt(input, 'command')
    const isShell = ['exec_command', 'shell_command'].includes(tool)
    const text = isShell ? command : tool === 'apply_patch' && textAt(payload, 'input')
    if (!text) return otherCall(tool, input, folder)
    const patch = PATCH.exec(text)?.groups?.patch
    // A here-document can end inside what looks like one patch, and commands can follow.
    if (!patch || /^(?![-+ @*]|$)/m.test(patch)) return commandCall(text, folder)
    const paths = [...patch.matchAll(PATCHED_FILE)].map(([, path = '']) => path)
    return patchCall(paths, patch, folder)
  }
}
