// Finds the agent in a pane among the computer's processes. tmux names only the first process, which
// may be `node` or a wrapper script, and a pane's title outlives the program that set it.
import type { ProcessInfo } from 'gangway-mcp/plugin'
import type { Agent } from '../screen/rules.js'
import type { Occupant } from '../screen/state.js'

const INTERPRETER = /(^|\/)(node(js)?|bun|deno|python[\d.]*|ruby|perl|(ba|da|z)?sh)$/
const TAKES_VALUE = new Set(['-r', '--require', '--import', '--loader', '--env-file', '--rcfile'])
const INLINE_CODE = /^(-[a-z]*c|-e|--eval)$/

export interface RunningAgent extends Occupant {
  /** Outermost first. A launcher and the program that it starts are both the agent. */
  processes: [ProcessInfo, ...ProcessInfo[]]
}

/** Returns a function that gives the agent in the foreground of the pane whose first process is `pid`. */
export function agentFinder(all: readonly ProcessInfo[], agents: readonly Agent[]) {
  const byPid = new Map(all.map((each) => [each.pid, each]))
  const byGroup = new Map<number, ProcessInfo[]>()
  for (const each of all) {
    if (each.group === each.foregroundGroup) {
      byGroup.set(each.group, [...(byGroup.get(each.group) ?? []), each])
    }
  }
  const depth = ({ parent, group }: ProcessInfo): number => {
    const above = byPid.get(parent)
    return above?.group === group ? 1 + depth(above) : 0
  }
  return (pid: number): RunningAgent | undefined => {
    const group = byGroup.get(byPid.get(pid)?.foregroundGroup ?? -1) ?? []
    // The outermost decides, for an agent may run another as a tool.
    const [first, ...others] = group
      .toSorted((a, b) => depth(a) - depth(b))
      .flatMap((info) => {
        const occupant = recognise(info.argv, agents)
        return occupant ? [{ occupant, info }] : []
      })
    if (!first) return undefined
    const { agent, isHeadless } = first.occupant
    const parts = others.filter(({ occupant }) => occupant.agent === agent && !occupant.isHeadless)
    return { agent, isHeadless, processes: [first.info, ...parts.map(({ info }) => info)] }
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'EPERM'
  }
}

/** The agent that a command line starts. One that merely names it, as `vim claude` does, starts none. */
export function recognise(argv: readonly string[], agents: readonly Agent[]): Occupant | undefined {
  const at = INTERPRETER.test(argv[0] ?? '') ? scriptIndex(argv) : 0
  const program = argv[at]?.trim()
  const agent = program ? agents.find((each) => each.program.test(program)) : undefined
  const isHeadless = argv.slice(at + 1).some((word) => agent?.headless.includes(word))
  return agent && { agent, isHeadless }
}

function scriptIndex(argv: readonly string[]): number {
  for (let at = 1; at < argv.length; at++) {
    const word = argv[at] ?? ''
    if (INLINE_CODE.test(word)) break
    if (TAKES_VALUE.has(word)) at++
    else if (!word.startsWith('-') && word !== 'run') return at
  }
  return -1
}
