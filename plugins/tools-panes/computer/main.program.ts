// The part of tools-panes that runs on the computer, inside the helper. See ../protocol.ts.
import { join } from 'node:path'
import { defineProgram, type ProgramContext } from 'gangway-mcp/program'
import { tmuxCommand } from '../ids.js'
import type { Launch, LookQuery, Settings, Typing, Update } from '../protocol.js'
import { close, launch } from './launch.js'
import { Panes } from './panes.js'
import { Poller } from './poller.js'
import { Tmux } from './tmux.js'

let current: { settings: string; panes: Panes; poller: Poller } | undefined

export const run = defineProgram((settings: Settings & { computer: string }, context) => {
  const { panes, poller } = keptFor(settings, context)
  return {
    /** Polls until it is cancelled, and emits whenever something has changed. */
    watch: (_: undefined, call: ProgramContext<Update>) =>
      poller.watch((update) => call.emit(update), call.signal),
    /** For as long as it runs, polls are more frequent, and every change of a screen is an update. */
    hurry: () => poller.hurry(context.signal),
    /** Polls now. The result is the version of the update that tells all that it found. */
    refresh: () => poller.refresh(),
    /** Panes that have closed are left out. */
    look: (query: LookQuery) => panes.snapshots(query),
    /** False means that the guard did not hold, and nothing was typed. */
    type: (typing: Typing) => panes.type(typing),
    launch: (wanted: Launch) => launch(panes, wanted, context),
    close: ({ paneId }: { paneId: string }) => close(panes, paneId),
    version: () => panes.tmux.run(['-V']),
  }
})

/** What is known of the panes lasts from call to call, until the settings change. */
function keptFor(given: Settings & { computer: string }, context: ProgramContext) {
  const settings = JSON.stringify(given)
  if (current?.settings !== settings) {
    const { home, env } = context
    const open = (socket: string | undefined) =>
      new Tmux(given.computer, tmuxCommand(socket, home), { home, env })
    const folder = join(env.TMUX_TMPDIR ?? '/tmp', `tmux-${process.getuid?.() ?? ''}`)
    const except =
      given.socket === undefined ? join(folder, 'default') : context.resolve(given.socket)
    const elsewhere = given.elsewhere ? { folder, except, open } : undefined
    const panes = new Panes(open(given.socket), given.kinds, context, elsewhere)
    current = { settings, panes, poller: new Poller(panes) }
  }
  return current
}
