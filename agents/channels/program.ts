// What the gateway may ask of any kind's channel.
import { setTimeout as sleep } from 'node:timers/promises'
import { defineProgram, GangwayError, type ProgramContext } from 'gangway-mcp/program'
import { AgentProcesses } from '../processes/agent-processes.js'
import type { Answered, Channel, ChannelReport, Delivery, Reply } from './contract.js'
import { Host, type Settings } from './host.js'
import type { Site } from './site.js'

const POLL_MS = 15

export interface Installation {
  /** The usual one is first. */
  homes: string[]
  ownFolder: string
  /** The text of the kind's `hook`. Undefined undoes the set-up. */
  hook: string | undefined
}

/** Resolves to the files of the agent's own that it has changed. */
export type SetUp = (installation: Installation) => Promise<string[]>

/** Makes the `run` export of a kind's channel program. */
export function defineChannel(open: (site: Site) => Channel, setUp?: SetUp) {
  let current: Host | undefined
  const host = () => {
    if (current) return current
    throw new GangwayError('NO_CHANNEL', 'Nothing was done: the channel is starting.', 'Try again.')
  }
  /** The gateway must know what an action has led to before it tells its caller. */
  const reported = async <Outcome>(outcome: Outcome) => ({ outcome, report: await current?.look() })

  return defineProgram({
    /** Emits a report whenever something has changed, until it is cancelled. */
    async watch(settings: Settings, context: ProgramContext<ChannelReport>): Promise<void> {
      const started = (current = new Host(open, settings, context, (each) => context.emit(each)))
      await started.run(context.signal).finally(() => {
        if (current === started) current = undefined
      })
    },

    /** Searches the processes too. */
    look: () => host().look({ search: true }),

    /** It does nothing unless the ask still has this `mark`. */
    async answer(input: { sessionId: string; mark: string; replies: Reply[] }) {
      const { sessionId, mark, replies } = input
      const { channel, session } = await host().reach(sessionId, 'answer')
      const isOpen = session.ask?.mark === mark
      const outcome = isOpen ? await channel.answer?.(sessionId, replies) : undefined
      return reported<Answered>(outcome ?? 'overtaken')
    },

    async message(input: { sessionId: string; text: string; onlyIfItAsks: boolean }) {
      const { sessionId, text, onlyIfItAsks } = input
      const { channel } = await host().reach(sessionId, 'message')
      if (onlyIfItAsks && ((await channel.bypassesPermissions?.(sessionId)) ?? true))
        throw new GangwayError(
          'FORBIDDEN',
          'Nothing was sent: this agent has no pane and runs commands without asking, so a message to it needs the control scope.',
          'Ask the owner to send it.',
        )
      return reported<Delivery>((await channel.message?.(sessionId, text)) ?? 'unconfirmed')
    },

    async interrupt({ sessionId }: { sessionId: string }) {
      const { channel } = await host().reach(sessionId, 'interrupt')
      return reported((await channel.interrupt?.(sessionId)) ?? false)
    },

    async setUp({ kind, homes, ownFolder, hook }: Settings & Pick<Installation, 'hook'>, context) {
      const usual = new AgentProcesses([kind], context).expectedHome(kind) ?? []
      const all = [...new Set([usual, homes.map(context.resolve)].flat())]
      const changed = (await setUp?.({ homes: all, ownFolder, hook })) ?? []
      await current?.look()
      return changed
    },
  })
}

export type ChannelProgram = ReturnType<typeof defineChannel>

/** The first value of `read` that is neither undefined nor false. Undefined if there is none in time. */
export async function until<Value>(
  read: () => Value | false | undefined | Promise<Value | false | undefined>,
  ms: number,
): Promise<Value | undefined> {
  const deadline = performance.now() + ms
  for (;;) {
    const value = await read()
    if (value !== undefined && value !== false) return value
    if (performance.now() > deadline) return undefined
    await sleep(POLL_MS)
  }
}
