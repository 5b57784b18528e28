import { programOf } from 'gangway-mcp/agents'
import { defineTool, Type, type Static, type ToolContext } from 'gangway-mcp/plugin'
import type { Attempt } from '../idempotency.js'
import type { Launch } from '../protocol.js'
import { UNSTOPPABLE } from '../terminals.js'
import { compose, printable } from '../typing/text.js'
import { Detail, Duplicate, lookAgain, Message, stateNow, Text, type Services } from './acting.js'
import { STATE_FIELDS } from './fields.js'

const LAUNCHING = { acts: true, timeoutMs: 100_000, signal: UNSTOPPABLE }
const START_MS = 130_000
const HELD = {
  delivery: 'held' as const,
  detail: 'The prompt is held, and will be sent as soon as the agent’s composer shows.',
}
const CUT_SHORT = {
  delivery: 'unconfirmed' as const,
  detail:
    'The gateway stopped before it saw the prompt taken. It is sent once at most: look with read_pane.',
}

const Started = Type.Object({
  paneId: Type.String(),
  tabId: Type.String(),
  folder: Type.String(),
  ...STATE_FIELDS,
  delivery: Type.Optional(Type.Enum(['submitted', 'queued', 'unconfirmed', 'held'])),
  detail: Detail,
  after: Type.String(),
  duplicate: Duplicate,
})
type Started = Static<typeof Started>

export function startAgent(services: Services) {
  const { terminals, idempotency } = services
  return defineTool({
    name: 'start_agent',
    title: 'Start an agent',
    description:
      'Starts a coding agent in a new tab, and returns once it is working, idle or asking. If it ' +
      'asks first, prompt is held until that is answered. Pass after to wait_for_pane.',
    effect: 'control',
    input: Type.Object({
      program: Type.Enum(
        terminals.registry.kinds
          .filter(({ screen }) => screen)
          .map(programOf)
          .sort(),
      ),
      folder: Text(4096),
      prompt: Type.Optional(Message),
      worktree: Type.Optional(Text(200, 'A new branch. The agent gets a git worktree of it.')),
      title: Type.Optional(Text(100, 'Its name.')),
      startId: Type.Optional(Text(200, 'A repeat with this id starts nothing.')),
    }),
    output: Started,
    idempotent: ({ startId }) => startId !== undefined,
    deadlineMs: () => START_MS,
    run({ startId, prompt, ...launch }, context) {
      const { program, folder, worktree, title } = launch
      const input = [context.computer.name, program, folder, worktree, title, prompt]
      const key = { caller: context.caller, field: 'startId' as const, key: startId, input }
      return idempotency.once<Started>(key, (attempt) =>
        start(services, launch, prompt, attempt, context),
      )
    },
  })
}

/** A start that is cut short leaves its mark on the pane, so a repeat goes on with that one. */
async function start(
  { terminals, receipts, prompts }: Services,
  launch: Launch,
  prompt: string | undefined,
  { mark, commit }: Attempt<Started>,
  context: ToolContext,
): Promise<Started> {
  const { computer, caller } = context
  const multiline = terminals.rules(launch.program)?.multiline ?? false
  const text = prompt && compose(printable(prompt, 'prompt'), caller, multiline)
  const { program } = terminals.watcher(computer.name)
  const { run, ...started } = await program.call(computer, 'launch', { ...launch, mark }, LAUNCHING)
  const { paneId } = started
  const terminal = terminals.find(paneId, { computers: [computer] })
  const state = async () => (await lookAgain(terminal)) ?? stateNow(terminal, context)
  const first = await state()
  if (!text) {
    const after = receipts.keep({ paneId, stage: 'working', letters: '', linesBefore: '' })
    return { ...started, ...first, after }
  }
  const after = prompts.hold({ paneId, run: run ?? null, text, callerId: caller.id })
  commit({ ...started, ...first, ...CUT_SHORT, after })
  const outcome = (await prompts.send(terminal)) ?? HELD
  return { ...started, ...(await state()), ...outcome, after }
}
