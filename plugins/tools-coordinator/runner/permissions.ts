// How the owner's `permissions` is put to an agent.

import type { PermissionOption } from '@agentclientprotocol/sdk'
import type { Settings } from '../mailbox.js'

/**
 * The option that says what the owner chose. `allow_always` comes last because an agent may save it
 * in its own settings, where it would outlast a change to `deny`.
 */
export function chooseOption(
  options: readonly PermissionOption[],
  permissions: Settings['permissions'],
): PermissionOption | undefined {
  const verb = permissions === 'allow' ? 'allow' : 'reject'
  const ofKind = (wanted: string) => options.find(({ kind }) => kind === wanted)
  return ofKind(`${verb}_once`) ?? ofKind(`${verb}_always`)
}
