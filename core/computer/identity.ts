import { MACHINE_ID_FILE, readMachineId } from '../../protocol/machine-id.js'
import { LinkError } from './transport.js'

/** Why a machine whose id is `found` must be refused, or undefined if it is the right one. */
export function checkIdentity(
  found: string,
  known: { computer: string; file: string; expected?: string; pinned?: string; isLocal?: boolean },
): LinkError | undefined {
  const { computer, file, expected, pinned, isLocal } = known
  const refusal = (problem: string, fix: string) =>
    new LinkError('identity', `${problem} Nothing ran.`, fix, 'WRONG_MACHINE')
  const key = `computers.${computer}.identity`
  if (found === '') {
    return refusal(
      `The machine id in ${file} is empty or unreadable.`,
      `That is normal early in a boot, so try again shortly. If it lasts, set ${key}.file.`,
    )
  }
  if (expected !== undefined) {
    if (found === expected) return undefined
    return refusal(
      `The machine that answered is not the one that ${key}.expect names.`,
      `Stop the link on that machine or, if it is the right one, copy its ${file} into the config.`,
    )
  }
  if (!isLocal && found === readMachineId(MACHINE_ID_FILE)) {
    return refusal(
      'The machine that answered is the gateway’s own.',
      `Make the link from the other computer, or use the local transport. If this is meant, set ${key}.expect to the id in ${file}.`,
    )
  }
  if (pinned === undefined || found === pinned) return undefined
  return refusal(
    `The machine that answered is not the one that was pinned as "${computer}".`,
    `If the computer was replaced, run \`gangway enroll ${computer} --reset\` on the gateway. Otherwise stop the link on the wrong machine.`,
  )
}
