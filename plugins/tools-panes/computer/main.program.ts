// The part of tools-panes that runs on the computer, inside the helper. See ../protocol.ts.
import type { Program } from 'gangway-mcp/plugin'
import { tmuxCommand } from '../ids.js'
import type { Request } from '../protocol.js'
import { close, launch } from './launch.js'
import { Panes } from './panes.js'
import { Poller } from './poller.js'
import { Tmux } from './tmux.js'

let current: { settings: string; panes: Panes; poller: Poller } | undefined

export const run: Program<Request> = (request, context) => {
  const { computer, options } = request
  const settings = JSON.stringify(options)
  if (current?.settings !== settings) {
    const { home, env } = context
    const tmux = new Tmux(computer, tmuxCommand(options.socket, home), { home, env })
    const panes = new Panes(tmux, options.kinds, context)
    current = { settings, panes, poller: new Poller(panes) }
  }
  const { panes, poller } = current
  switch (request.operation) {
    case 'watch':
      return poller.watch((update) => context.emit(update), context.signal)
    case 'hurry':
      return poller.hurry(context.signal)
    case 'refresh':
      return poller.refresh()
    case 'look':
      return panes.snapshots(request.input)
    case 'type':
      return panes.type(request.input)
    case 'launch':
      return launch(panes, request.input, context)
    case 'close':
      return close(panes, request.input.paneId)
    case 'version':
      return panes.tmux.run(['-V'])
  }
}
