import type { FastifyInstance } from 'fastify'
import { maskedExcerpt } from 'gangway-mcp/agents'
import type { Tasks } from '../mail/tasks.js'
import { nameOf, type Roster } from '../roster/roster.js'
import { AgentNeeds } from './needs.js'
import { PROMPTS } from './prompts.js'
import { overview } from './tool.js'
import { Watcher, type WatcherParts } from './watcher.js'

/** Watches every linked computer, raises needs from what it sees, and makes the tool that shows it. */
export function addOverview(app: FastifyInstance, roster: Roster, tasks: Tasks, overdueMs: number) {
  const { gangway, log } = app
  const needs = new AgentNeeds(gangway, roster, tasks, overdueMs, log)
  const watchers = new Map<string, Watcher>()
  const parts: WatcherParts = {
    roster,
    clock: gangway,
    log,
    onChange: (computer) => needs.recheck(computer),
    onFinished: (computer, agent, message) =>
      gangway.events.emit({
        type: 'agent.finished',
        summary: `${nameOf(agent)} finished: ${maskedExcerpt(message, 200, gangway.mask)}`,
        computer,
        agent: nameOf(agent),
        agentId: agent.id,
        audience: { tool: 'agent_transcript' },
        // A Bot's own app has told its owner already.
        quiet: true,
      }),
  }

  gangway.whileLinked(async (computer, linked) => {
    const watcher = new Watcher(computer, parts)
    watchers.set(computer.name, watcher)
    try {
      await watcher.run(linked)
    } finally {
      if (watchers.get(computer.name) === watcher) watchers.delete(computer.name)
    }
  })
  // A computer may go back to sleep as soon as `keeper ensure` returns.
  gangway.onConnect(async ({ name }) => {
    await watchers.get(name)?.loaded
  })
  gangway.addPrompts(PROMPTS)
  app.addHook('onReady', async () => needs.start())
  app.addHook('onClose', async () => needs.stop())
  return {
    tool: overview({ gangway, roster, needs, watchers }),
    hurry(ms: number): void {
      for (const [computer, watcher] of watchers) {
        watcher.hurry(ms)
        for (const live of roster.live) live.hurry?.(computer, ms)
      }
    },
  }
}
