import { defineTool, Type, type Mask } from 'gangway-mcp/plugin'
import type { PaneStatus } from '../protocol.js'
import type { Tab } from '../public.js'
import { maskLines } from '../screen/masked.js'
import type { Terminals } from '../terminals.js'
import { Cursor, page, PAGE_FIELDS, STATE_FIELDS, stateOf, TabName } from './fields.js'

const ListedTab = Type.Object({
  tabId: Type.String(),
  computer: Type.String(),
  title: Type.String(),
  folder: Type.String(),
  paneCount: Type.Integer(),
})

export function listTabs(terminals: Terminals) {
  return defineTool({
    name: 'list_tabs',
    title: 'List tabs',
    description: 'Lists the open tabs (tmux sessions), each with its project folder.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({ cursor: Cursor }),
    output: Type.Object({ tabs: Type.Array(ListedTab), ...PAGE_FIELDS }),
    async run({ cursor }, context) {
      const { panes, unreachable } = await terminals.list(undefined, context)
      const tabs = context.computers.flatMap((computer) => {
        const its = panes.filter((each) => each.computer === computer).map(({ pane }) => pane)
        return tabsOf(its).map((tab) => ({ ...tab, computer: computer.name }))
      })
      const { items, ...rest } = page(tabs, cursor)
      return { tabs: items, ...rest, unreachable }
    },
  })
}

export function tabsOf(panes: Iterable<PaneStatus>): Tab[] {
  const tabs = new Map<string, Tab>()
  for (const { tabId, title, folder } of [...panes].flatMap((pane) => pane.tabs)) {
    tabs.set(tabId, { tabId, title, folder, paneCount: (tabs.get(tabId)?.paneCount ?? 0) + 1 })
  }
  return [...tabs.values()]
}

const ListedPane = Type.Object({
  paneId: Type.String(),
  computer: Type.String(),
  tabId: Type.String(),
  tab: Type.String(),
  target: Type.String({ description: 'For `tmux attach -t`.' }),
  title: Type.String(),
  folder: Type.String(),
  ...STATE_FIELDS,
  agent: Type.Optional(Type.String({ description: 'Its program.' })),
  name: Type.Optional(Type.String({ description: 'Its agent’s.' })),
  lastLine: Type.Optional(Type.String({ description: 'Of a pane with no agent.' })),
})

export function listPanes(terminals: Terminals) {
  return defineTool({
    name: 'list_panes',
    title: 'List panes',
    description:
      'Lists terminal panes, with the coding agent in each and its state: working, blocked (with its ' +
      'question), idle, unknown, or none if no agent is running.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({ tab: TabName, cursor: Cursor }),
    output: Type.Object({ panes: Type.Array(ListedPane), ...PAGE_FIELDS }),
    async run(input, context) {
      const { panes, unreachable } = await terminals.list(input.tab, context)
      const listed = panes.map(({ computer, pane, tab }) => {
        const known = terminals.registry.inPane(computer.name, pane.paneId, context)
        return {
          paneId: pane.paneId,
          computer: computer.name,
          tabId: tab.tabId,
          tab: tab.title,
          target: tab.target,
          title: pane.title,
          folder: pane.folder,
          ...stateOf(pane, known),
          agent: pane.agent,
          name: known?.name,
          lastLine: lastLineOf(pane, context.mask),
        }
      })
      const { items, ...rest } = page(listed, input.cursor)
      return { panes: items, ...rest, unreachable }
    },
  })
}

function lastLineOf({ lastLine, lastLineStart = '' }: PaneStatus, mask: Mask): string | undefined {
  if (!lastLine) return lastLine
  const [whole = ''] = maskLines([lastLineStart + lastLine], mask)
  return whole.endsWith(lastLine) ? maskLines([lastLine], mask)[0] : whole
}
