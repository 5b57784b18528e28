import { May } from 'gangway-mcp/agents'
import { defineTool, Type, type Mask } from 'gangway-mcp/plugin'
import type { PaneStatus } from '../protocol.js'
import type { Tab } from '../public.js'
import { maskLines } from '../screen/masked.js'
import type { Terminals } from '../terminals.js'
import { agentState, Cursor, page, PAGE_FIELDS, STATE_FIELDS, stateOf, TabName } from './fields.js'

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
  socket: Type.Optional(Type.String({ description: 'For `tmux -S`, on another server.' })),
  title: Type.String(),
  folder: Type.String(),
  may: Type.Optional(May),
  ...STATE_FIELDS,
  agent: Type.Optional(Type.String({ description: 'Its program.' })),
  name: Type.Optional(Type.String({ description: 'Its agent’s.' })),
  lastLine: Type.Optional(Type.String({ description: 'Of a pane with no agent.' })),
})

const Outside = Type.Object({
  computer: Type.String(),
  folder: Type.Optional(Type.String()),
  may: May,
  ...STATE_FIELDS,
})

export function listPanes(terminals: Terminals) {
  return defineTool({
    name: 'list_panes',
    title: 'List panes',
    description:
      'Lists terminal panes, with the coding agent in each and its state: working, blocked (with its ' +
      'question), idle, unknown, or none if no agent is running. elsewhere has the agents with no pane.',
    effect: 'read',
    allComputers: true,
    input: Type.Object({ tab: TabName, cursor: Cursor }),
    output: Type.Object({
      panes: Type.Array(ListedPane),
      elsewhere: Type.Optional(Type.Array(Outside)),
      ...PAGE_FIELDS,
    }),
    async run(input, context) {
      const { panes, unreachable } = await terminals.list(input.tab, context)
      await terminals.registry.channels.whenLoaded(context.computers)
      const listed = panes.map(({ computer, pane, tab }) => {
        const known = terminals.registry.inPane(computer.name, pane.paneId, context)
        return {
          paneId: pane.paneId,
          computer: computer.name,
          tabId: tab.tabId,
          tab: tab.title,
          target: tab.target,
          socket: tab.socket,
          title: pane.title,
          folder: pane.folder,
          ...stateOf(pane, known),
          agent: pane.agent,
          name: known?.name,
          may: known && terminals.registry.may(known, context),
          lastLine: lastLineOf(pane, context.mask),
        }
      })
      const outside = (input.tab === undefined ? terminals.outside(context) : []).map((known) => {
        const { computer, folder } = known
        const may = terminals.registry.may(known, context)
        return { computer: computer.name, folder, may, ...agentState(known) }
      })
      const { items, nextCursor } = page([...listed, ...outside], input.cursor)
      const elsewhere = outside.filter((each) => items.includes(each))
      return {
        panes: listed.filter((each) => items.includes(each)),
        elsewhere: elsewhere.length > 0 ? elsewhere : undefined,
        total: listed.length,
        nextCursor,
        unreachable,
      }
    },
  })
}

function lastLineOf({ lastLine, lastLineStart = '' }: PaneStatus, mask: Mask): string | undefined {
  if (!lastLine) return lastLine
  const [whole = ''] = maskLines([lastLineStart + lastLine], mask)
  return whole.endsWith(lastLine) ? maskLines([lastLine], mask)[0] : whole
}
