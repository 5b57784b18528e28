// Tells the registry what a pane shows of its agent.
import type { TerminalReport } from 'gangway-mcp/agents'
import type { PaneStatus } from './protocol.js'
import type { Dialog } from './screen/dialog.js'
import { squeeze } from './screen/text.js'

export const AUDIENCE = { tool: 'list_panes' }

/** Undefined for a pane with no agent. `at` is the computer's time. */
export function toReport(status: PaneStatus, at: number): TerminalReport | undefined {
  const { paneId, agent: program, state, tabs, dialog, size } = status
  if (program === undefined || state === 'none') return undefined
  const { run, sessionId, home, givenName, folder, evidence, failure } = status
  const { isOutdated, isHeadless, isAttended } = status
  return {
    ...AUDIENCE,
    ...{ paneId, program, run, sessionId, home, givenName, folder, at },
    ...{ state, evidence, failure, isOutdated, isHeadless, isAttended },
    title: `${program} in ${tabs[0].title}`,
    isGuess: state !== status.shownState,
    dialog: dialog && {
      ...optionsOf(dialog),
      asks: dialog.asks,
      cut: dialog.isCut || undefined,
      hidesPart: dialog.hidesPart || undefined,
      asksPermission: dialog.asksPermission || undefined,
      subject: dialog.subject,
      context: dialog.context,
      choices: dialog.items.map(({ label }) => squeeze(label)),
      size,
    },
  }
}

function optionsOf({ items }: Dialog) {
  const options = items.filter(({ isButton }) => !isButton)
  return {
    options: options.map(({ label, detail, takesText, refuses }) => ({
      label,
      refuses,
      detail: detail || undefined,
      takesText: takesText || undefined,
    })),
    multiple: options.some(({ isTicked }) => isTicked !== undefined) || undefined,
  }
}
