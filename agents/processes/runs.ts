// Finds the agents among a computer's processes. The first process of a pane may be `node` or a wrapper
// script, and a title outlives the program that set it, so only command lines tell.
import type { ProcessInfo } from 'gangway-mcp/program'
import type { AgentKind } from '../define.js'

const INTERPRETER = /(^|\/)(node(js)?|bun|deno|python[\d.]*|ruby|perl|(ba|da|z)?sh)$/
const TAKES_VALUE = new Set(['-r', '--require', '--import', '--loader', '--env-file', '--rcfile'])
const INLINE_CODE = /^(-[a-z]*c|-e|--eval)$/

/** The parts of a kind by which its processes are known. They are plain data, which can go to a computer. */
export interface ProcessKind extends Pick<AgentKind, 'home' | 'process'> {
  program: string
  /** The home that the owner has configured. */
  dir?: string
}

/** One run of an agent's program. */
export interface Run<Kind extends ProcessKind = ProcessKind> {
  kind: Kind
  /** It names the run even once its pid has been used again. */
  id: string
  isHeadless: boolean
  /** Outermost first. A launcher and the program that it starts are both the agent. */
  processes: [ProcessInfo, ...ProcessInfo[]]
}

/** Outermost first, since an agent may run another as a tool. */
export function findRuns<Kind extends ProcessKind>(
  all: readonly ProcessInfo[],
  kinds: readonly Kind[],
): Run<Kind>[] {
  const byPid = new Map(all.map((each) => [each.pid, each]))
  const ancestorsOf = ({ parent, group }: ProcessInfo): number[] => {
    const above = byPid.get(parent)
    return above?.group === group && parent > 0 ? [parent, ...ancestorsOf(above)] : []
  }
  const recognise = recogniser(kinds)
  const found = all.flatMap((info) => {
    const match = recognise(info.argv)
    return match ? { ...match, info, ancestors: ancestorsOf(info) } : []
  })

  found.sort((a, b) => a.ancestors.length - b.ancestors.length)
  const runs = new Map<number, Run<Kind>>()
  for (const { kind, isHeadless, info, ancestors } of found) {
    const outer = ancestors.map((pid) => runs.get(pid)).find(Boolean)
    const isPart = outer?.kind === kind && outer.isHeadless === isHeadless
    if (isPart) outer.processes.push(info)
    runs.set(info.pid, isPart ? outer : { kind, id: runId(info), isHeadless, processes: [info] })
  }
  return [...new Set(runs.values())]
}

export function runId({ pid, startedAt }: ProcessInfo): string {
  return `${pid} ${startedAt}`
}

/** Tells which agent a command line starts. One that merely names it, as `vim NAME` does, starts none. */
export function recogniser<Kind extends ProcessKind>(kinds: readonly Kind[]) {
  const paths = kinds.map((kind) => {
    const ownName = `(^|/)${kind.program.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`
    return { kind, path: new RegExp(kind.process?.path ?? ownName, 'u') }
  })
  return (argv: readonly string[]): Pick<Run<Kind>, 'kind' | 'isHeadless'> | undefined => {
    const at = INTERPRETER.test(argv[0] ?? '') ? scriptIndex(argv) : 0
    const program = argv[at]?.trim()
    const kind = program ? paths.find(({ path }) => path.test(program))?.kind : undefined
    if (!kind) return undefined
    const { headless = [] } = kind.process ?? {}
    return { kind, isHeadless: argv.slice(at + 1).some((word) => headless.includes(word)) }
  }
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

/** Whether a process exists and is this user's to signal. */
export function isOurs(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'EPERM'
  }
}
