// How tmux's server, tabs and panes are addressed. tmux numbers its panes and sessions from 0 again
// after a restart, so an id also names the server.
import { posix } from 'node:path'

/** Where an id points. `server` tells one run of tmux from the next. */
export interface Address {
  computer: string
  server: string
  /** As tmux knows it: `%3` for a pane, `$3` for a session. */
  target: string
}

const ID = /^(.+):([0-9a-z]+):([pt])(\d+)$/

export function serverName(pid: number, startedAt: number): string {
  return startedAt.toString(36) + pid.toString(36)
}

export function formatId({ computer, server, target }: Address): string {
  return `${computer}:${server}:${target.startsWith('%') ? 'p' : 't'}${target.slice(1)}`
}

export function parseId(id: string, kind: 'pane' | 'tab'): Address | undefined {
  const [, computer, server, letter, number] = ID.exec(id) ?? []
  if (!computer || !server || !number || letter !== kind[0]) return undefined
  return { computer, server, target: `${kind === 'pane' ? '%' : '$'}${number}` }
}

type AgentAddress = Record<'computer' | 'kind' | 'id', string>

/** For an agent that has no pane. Callers never see it. */
export function formatAgentAddress({ computer, kind, id }: AgentAddress): string {
  return `${computer} ${kind} ${id}`
}

export function parseAgentAddress(address: string): AgentAddress | undefined {
  const [, computer, kind, id] = /^(.+) (\S+) (\S+)$/.exec(address) ?? []
  return computer && kind && id ? { computer, kind, id } : undefined
}

/** The start of a command line that reaches the configured tmux server. */
export function tmuxCommand(socket: string | undefined, home: string): string[] {
  // Without -u, tmux turns all that is not ASCII into underscores where no locale is set.
  if (socket === undefined) return ['tmux', '-u']
  return ['tmux', '-u', '-S', posix.resolve(home, socket.replace(/^~(\/|$)/, './'))]
}
