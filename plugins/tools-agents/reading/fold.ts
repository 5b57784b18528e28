import { ActivityEvent, type Page } from 'gangway-mcp/agents'
import { Type, type Static } from 'gangway-mcp/plugin'

export const FoldedEvent = Type.Object({
  ...ActivityEvent.properties,
  count: Type.Optional(
    Type.Integer({ description: 'With fold: how often in a row. The last is shown.' }),
  ),
  firstAt: Type.Optional(Type.String()),
})
type FoldedEvent = Static<typeof FoldedEvent>

interface Step {
  item: FoldedEvent
  cursor: string
  /** Equal for two runs of the same thing with the same kind of outcome. */
  key: string
}

/** The last `limit` lines of a page, in which each run of a repeated step is one line. */
export function foldRepeats(page: Page<ActivityEvent>, limit: number): Page<FoldedEvent> {
  const lines: Step[] = []
  for (const step of toSteps(page.items)) {
    const last = lines.at(-1)
    if (last?.key === step.key) {
      const { count = 1, time, firstAt = time } = last.item
      last.item = { ...step.item, count: count + 1, firstAt }
    } else lines.push(step)
  }
  const items = lines.slice(-limit)
  return { ...page, items, nextCursor: lines.length > limit ? items[0]?.cursor : page.nextCursor }
}

/** A coding agent logs a call and its failure apart. Here they are one step. */
function toSteps(events: Page<ActivityEvent>['items']): Step[] {
  const steps: Step[] = []
  for (const { item, cursor } of events) {
    const call = steps.at(-1)
    if (item.type === 'tool_error' && call?.item.type === 'tool_call') {
      call.item = { ...item, summary: `${call.item.summary} → ${item.summary}` }
      call.key += ' failed'
    } else {
      steps.push({ item, cursor, key: `${item.type} ${item.summary}` })
    }
  }
  return steps
}
