import { join } from 'node:path'
import { shellJoin } from '../../protocol/shell-words.js'
import type { GangwayError } from '../../protocol/errors.js'
import type { KeeperState, TrialFailure } from '../../protocol/keeper.js'
import type { Check } from '../status/check.js'

const FAILURES: Record<TrialFailure, string> = {
  ended: 'ended by itself',
  silent: 'did not link within a minute',
  interrupted: 'was stopped before it had linked',
}

/** What `status` says of a keeper. The old one still works, so none of this spoils `ok`. */
export function checkKeeper(
  known: KeeperState | undefined,
  { obstacle, isPaused }: { obstacle: GangwayError | undefined; isPaused: boolean },
): Check[] {
  const note = (detail: string) => [{ name: 'keeper', ok: true, detail }]
  const fault = (detail: string, fix: string) => [
    { name: 'keeper', ok: false, optional: true, detail, fix },
  ]
  switch (known?.state) {
    case undefined:
    case 'current':
      return []
    case 'newer':
      return note(`It is from Gangway ${String(known.release)}, which is newer, so it is kept.`)
    case 'trying':
      return note('It is being replaced. If the new one does not link, the old one comes back.')
    case 'unkept':
      return fault(
        'It is outdated, and cannot be replaced, because no keeper was found running.',
        'On the computer, end what holds the link, and run `keeper ensure`.',
      )
    case 'failed':
      return fault(
        `This gateway’s keeper ${FAILURES[known.failure]}, so the old one came back. This version is not tried again.`,
        `The cause is in ${join(known.marker, '../../run/keeper.log')}. To try this version again, run \`${shellJoin(['rm', known.marker])}\` on the computer; run_command can.`,
      )
    case 'outdated':
      if (obstacle)
        return fault(
          `It is outdated, and could not be replaced. ${obstacle.problem}`,
          `${obstacle.fix} The gateway keeps trying.`,
        )
      return note(
        `It is outdated, and will be replaced when ${isPaused ? 'the pause is over' : 'the computer is idle'}.`,
      )
  }
}
