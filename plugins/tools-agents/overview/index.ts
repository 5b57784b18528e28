import type { FastifyInstance } from 'fastify'
import type { Tasks } from '../mail/tasks.js'
import type { Roster } from '../roster/roster.js'
import { Needs } from './needs.js'
import { PROMPTS } from './prompts.js'
import { overview } from './tool.js'
import { Watcher } from './watcher.js'

/** Watches every linked computer, raises needs from what it sees, and returns the tool that shows it. */
export function addOverview(app: FastifyInstance, roster: Roster, tasks: Tasks, overdueMs: number) {
  const { gangway, log } = app
  const needs = new Needs(gangway, roster, tasks, overdueMs, log)
  const watchers = new Map<string, Watcher>()

  gangway.whileLinked(async (computer, linked) => {
    const watcher = new Watcher(computer, { roster, log, onChange: (name) => needs.recheck(name) })
    watchers.set(computer.name, watcher)
    try {
      await watcher.run(linked)
    } finally {
      if (watchers.get(computer.name) === watcher) watchers.delete(computer.name)
    }
  })
  // A computer may go back to sleep as soon as `keeper ensure` returns.
  gangway.onConnect(async ({ name }) => void (await watchers.get(name)?.loaded))
  gangway.addPrompts(PROMPTS)
  app.addHook('onReady', async () => needs.start())
  app.addHook('onClose', async () => needs.stop())
  return overview({ gangway, roster, needs, watchers })
}
