import type { Fleet } from '../computer/fleet.js'
import type { Check } from '../status/check.js'
import type { Hooks } from './hooks.js'
import { AFTER_RESTORE, AGENTS_CARRY_ON } from './pause-record.js'
import type { Pause } from './pause.js'

/** What `status` says of the owner's controls. None of it is a fault. */
export function checkOversight(core: { pause: Pause; hooks: Hooks; fleet: Fleet }): Check[] {
  const { pause, hooks, fleet } = core
  const checks: Check[] = []
  const note = (name: string, detail: string, fix: string) =>
    checks.push({ name, ok: false, optional: true, detail, fix })
  if (pause.state) {
    const detail = `The gateway has been paused since ${pause.state.since}, and refuses calls that act.`
    if (pause.state.cause === 'restore')
      note('paused', `${detail} ${AFTER_RESTORE.why}`, AFTER_RESTORE.next)
    else note('paused', `${detail} ${AGENTS_CARRY_ON}`, 'The owner can run `gangway resume`.')
  }
  if (!hooks.isEmpty && fleet.links.some((link) => link.parts.transport.local)) {
    note(
      'approvals',
      'Commands on a local computer run as the gateway’s own user. `gangway approve`, `resume`, `reload` and `board` refuse to run under them, but that stops only accidents.',
      'Where the rules must hold, run the gateway as another user or on another machine.',
    )
  }
  return checks
}
