// How the owner's `permissions` is put to an agent.

import type { PermissionOption, SessionModeState } from '@agentclientprotocol/sdk'
import type { Settings } from '../mailbox.js'

type Permissions = Settings['permissions']

/** The modes in which an agent asks before any change: Codex's, then Claude Code's and Gemini's. */
const MODES_THAT_ASK = ['read-only', 'default']
/** Codex and Claude Code start in a mode where a model of their own decides, and we are never asked. */
const INSTEAD_OF_SELF_REVIEW = new Map([
  ['agent', 'workspace-write'],
  ['auto', 'default'],
])

/** The mode that leaves the decisions to us, if the agent offers one that we know. */
export function chooseMode(
  { availableModes, currentModeId }: SessionModeState,
  permissions: Permissions,
): string | undefined {
  const wanted =
    permissions === 'deny' ? MODES_THAT_ASK : [INSTEAD_OF_SELF_REVIEW.get(currentModeId)]
  return wanted.find((mode) => availableModes.some(({ id }) => id === mode))
}

/**
 * The option that says what the owner chose. `allow_always` comes last because an agent may save it
 * in its own settings, where it would outlast a change to `deny`.
 */
export function chooseOption(
  options: readonly PermissionOption[],
  permissions: Permissions,
): PermissionOption | undefined {
  const verb = permissions === 'allow' ? 'allow' : 'reject'
  const ofKind = (wanted: string) => options.find(({ kind }) => kind === wanted)
  return ofKind(`${verb}_once`) ?? ofKind(`${verb}_always`)
}
