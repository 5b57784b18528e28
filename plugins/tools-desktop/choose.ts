import type { FastifyInstance } from 'fastify'
import { LOG_TOOL, type AgentKind, type Agents } from 'gangway-mcp/agents'
import { GangwayError, Type, type Computer, type ToolContext } from 'gangway-mcp/plugin'
import { describeRunning, Display, runningDisplays, withoutX11 } from './display.js'

export interface Target {
  agent?: string
  display?: string
}

/** `exact` is for tools that act: they do not take the start of a name. */
export type ChooseDisplay = (
  target: Target,
  context: ToolContext,
  options: { exact: boolean },
) => Promise<Display>

/** It has no host part, so a call cannot reach another machine's X server. */
export const DisplayName = (description: string) =>
  Type.String({ pattern: '^:?\\d{1,9}(\\.0)?$', description })

/** One spelling for each display: `3`, `:3` and `:3.0` are all `:3`. */
export function displayName(written: string): string {
  return `:${parseInt(written.replace(':', ''), 10)}`
}

export function displayChooser(
  settings: { display?: string; xauthority?: string },
  services: () => { agents: Agents; board?: FastifyInstance['board'] },
): ChooseDisplay {
  const { xauthority } = settings
  return async ({ agent, display }, { computer, computers, mayCall }, { exact }) => {
    const { agents, board } = services()
    const kinds = agents.kinds
    if (agent === undefined) {
      const refusal = await withoutX11(computer)
      if (refusal) throw refusal
      const written = display ?? settings.display
      const name = written === undefined ? await onlyDisplay(computer) : displayName(written)
      const boardUrl = board?.desktopUrl({ computer: computer.name, display: name })
      return new Display(computer, name, { kinds, xauthority, boardUrl })
    }
    if (agents.sources.length === 0) refuseAgent()
    // Whoever may see a screen may name its agent. The names of the others are often their prompts.
    const sight = mayCall(LOG_TOOL)
      ? { mayCall }
      : { among: kinds.filter(({ desktops }) => desktops).map(({ name }) => name) }
    const found = await agents.find(agent, { computers, exact, ...sight })
    const name = await displayOf(
      found,
      kinds.find(({ name }) => name === found.source),
    )
    if (display !== undefined && displayName(display) !== name) {
      const problem = `${found.name}’s display is ${name}, not ${displayName(display)}.`
      throw new GangwayError('INVALID_ARGUMENTS', problem, 'Pass either agent or display.')
    }
    const boardUrl = board?.desktopUrl({
      computer: found.computer.name,
      display: name,
      agentId: found.id,
    })
    return new Display(found.computer, name, { kinds, xauthority, owner: found.name, boardUrl })
  }
}

function refuseAgent(): never {
  const problem = 'Finding a display by agent needs the tools-agents plugin, which is not loaded.'
  throw new GangwayError('INVALID_ARGUMENTS', problem, 'Pass display instead; status lists them.')
}

async function displayOf(
  agent: Awaited<ReturnType<Agents['find']>>,
  kind: AgentKind | undefined,
): Promise<string> {
  if (!kind?.desktops) {
    const problem = `${agent.name} is a kind of agent that has no display of its own.`
    throw new GangwayError('NO_DISPLAY', problem, 'Pass display instead; status lists them.')
  }
  const displays = await kind.desktops.displays(agent.computer)
  const name = displays.get(agent.id)
  if (name === undefined) {
    const fix = 'It gets one when it first uses its screen. For any other desktop, pass display.'
    throw new GangwayError('NO_DISPLAY', `${agent.name} has no display.`, fix)
  }
  if ([...displays].some(([id, other]) => other === name && id !== agent.id)) {
    const problem = `${name} is assigned both to ${agent.name} and to another agent.`
    const fix = `Look at it with display "${name}", and go on that way if it is the right screen.`
    throw new GangwayError('DISPLAY_AMBIGUOUS', problem, fix)
  }
  return name
}

async function onlyDisplay(computer: Computer): Promise<string> {
  const running = await runningDisplays(computer)
  const [only, ...others] = running
  if (only === undefined) {
    const fix = 'An agent’s display starts when it first uses its screen.'
    throw new GangwayError('NO_DISPLAY', `No display is running on ${computer.name}.`, fix)
  }
  if (others.length === 0) return only
  const problem = `${computer.name} has ${running.length} displays. ${describeRunning(running)}`
  throw new GangwayError('DISPLAY_AMBIGUOUS', problem, 'Pass agent or display.')
}
