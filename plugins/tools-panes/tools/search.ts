import { defineTool, Type, type Static } from 'gangway-mcp/plugin'
import { maskLines } from '../screen/masked.js'
import type { Terminals } from '../terminals.js'
import { Cursor, page, PAGE_FIELDS, TabName } from './fields.js'
import type { LineNumbers } from './line-numbers.js'
import { firstLineOf, HISTORY_ROWS } from './read.js'

const CONTEXT_CHARS = 150

const Match = Type.Object({
  paneId: Type.String(),
  where: Type.Enum(['title', 'folder', 'tab', 'content']),
  line: Type.Integer({ description: 'For read_pane’s sinceLine. 0 if it is not in the content.' }),
  text: Type.String(),
})
type Match = Static<typeof Match>

export function searchPanes(terminals: Terminals, numbers: LineNumbers) {
  return defineTool({
    name: 'search_panes',
    title: 'Search panes',
    description:
      'Finds text, literally and in any letter case, in the titles, folders and contents of panes. ' +
      'Pass a match’s line to read_pane as sinceLine to read on from there.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({
      query: Type.String({ minLength: 1, maxLength: 1000 }),
      tab: TabName,
      limit: Type.Integer({ minimum: 1, maximum: 500, default: 100 }),
      cursor: Cursor,
    }),
    output: Type.Object({ matches: Type.Array(Match), ...PAGE_FIELDS }),
    async run({ query, tab, limit, cursor }, context) {
      const { panes, unreachable } = await terminals.list(tab, context)
      const literal = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'), 'iu')
      const searches = context.computers.map(async (computer) => {
        const its = panes.filter((each) => each.computer === computer).map(({ pane }) => pane)
        if (its.length === 0) return []
        const input = { paneIds: its.map(({ paneId }) => paneId), historyRows: HISTORY_ROWS }
        const snapshots = await terminals
          .watcher(computer.name)
          .program.call(computer, 'look', input)
        const snapshotOf = new Map(snapshots.map((each) => [each.paneId, each]))
        return its.flatMap((pane) => {
          const snapshot = snapshotOf.get(pane.paneId)
          if (!snapshot) return []
          const lines = maskLines(snapshot.lines, context.mask)
          const { paneId, title, folder, tabs } = pane
          const names = { paneId, ...context.mask({ title, folder, tab: tabs[0].title }) }
          return matchesIn(names, lines, firstLineOf(snapshot, numbers), literal)
        })
      })
      const { items, ...rest } = page((await Promise.all(searches)).flat(), cursor, limit)
      return { matches: items, ...rest, unreachable }
    },
  })
}

function matchesIn(
  pane: Record<'paneId' | 'title' | 'folder' | 'tab', string>,
  lines: string[],
  firstLine: number,
  query: RegExp,
): Match[] {
  const matches: Match[] = []
  const search = (where: Match['where'], line: number, whole: string) => {
    const found = query.exec(whole)
    if (!found) return
    const start = Math.max(0, found.index - CONTEXT_CHARS)
    const end = found.index + found[0].length + CONTEXT_CHARS
    const part = whole.slice(start, end).replace(/\p{Surrogate}/gu, '')
    const text = `${start > 0 ? '…' : ''}${part}${end < whole.length ? '…' : ''}`
    matches.push({ paneId: pane.paneId, where, line, text })
  }
  search('title', 0, pane.title)
  search('folder', 0, pane.folder)
  search('tab', 0, pane.tab)
  for (const [index, line] of lines.entries()) search('content', firstLine + index, line)
  return matches
}
