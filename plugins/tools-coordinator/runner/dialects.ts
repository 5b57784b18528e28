// Applies the kinds' `acp` parts. A command may be any wrapper, so the runner cannot tell which kind it has
// started. It applies them all: an agent ignores the marks of another, and offers only its own modes.

import type { PromptResponse, SessionModeState, ToolCallUpdate } from '@agentclientprotocol/sdk'
import { Pointer } from 'typebox/value'
import { SERVER_NAME } from '../bridge/protocol.js'
import type { Settings } from '../mailbox.js'

export function capabilities({ dialects }: Settings): Record<string, unknown> {
  return merged(dialects.map(({ capabilities }) => capabilities))
}

/** The mode that leaves the decisions to us, if the agent offers one that we know. */
export function chooseMode(
  { availableModes, currentModeId }: SessionModeState,
  { dialects, permissions }: Settings,
): string | undefined {
  const wanted = dialects.map(({ askingMode, insteadOfSelfReview }) =>
    permissions === 'deny' ? askingMode : insteadOfSelfReview?.[currentModeId],
  )
  return availableModes.find(({ id }) => wanted.includes(id))?.id
}

/** The `_meta` of a prompt, if it needs one. */
export function promptMarks(text: string, { dialects }: Settings) {
  const bytes = Buffer.byteLength(text)
  const marks = dialects.flatMap(({ longPrompt }) =>
    longPrompt && bytes > longPrompt.bytes ? [longPrompt.meta] : [],
  )
  return marks.length > 0 ? merged(marks) : undefined
}

/** The reason, if a turn that seems to have ended well has failed. */
export function reportedFailure(response: PromptResponse, { dialects }: Settings) {
  const report = dialects.find(({ failure }) => failure && fits(response, failure.when))?.failure
  return report && String(Pointer.Get(response, report.reason))
}

/** Whether this is a call of one of the tools that Gangway has given the agent. */
export function callsLentTool(call: ToolCallUpdate, { dialects, tools }: Settings): boolean {
  return tools.some(({ name }) => {
    const fill = (text: string) => text.replace('{server}', SERVER_NAME).replace('{tool}', name)
    return dialects.some(({ toolCall }) => toolCall && fits(call, toolCall, fill))
  })
}

/** Whether `value` has all that `shape` has. */
function fits(value: unknown, shape: unknown, fill = (text: string) => text): boolean {
  if (typeof shape === 'string') return value === fill(shape)
  if (typeof shape !== 'object' || shape === null) return value === shape
  if (typeof value !== 'object' || value === null) return false
  return Object.entries(shape).every(([key, part]) => fits(Reflect.get(value, key), part, fill))
}

function merged(parts: (Record<string, unknown> | undefined)[]): Record<string, unknown> {
  return Object.fromEntries(parts.flatMap((part) => Object.entries(part ?? {})))
}
