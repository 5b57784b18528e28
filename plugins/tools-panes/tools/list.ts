import { cutText, defineTool, Type } from 'gangway-mcp/plugin'
import { State } from '../agents/state.js'
import type { Tabs } from '../public.js'
import type { Terminals } from '../terminals.js'
import { Cursor, page, PAGE_FIELDS, TabName } from './fields.js'

const TITLE_CHARS = 300

const Tab = Type.Object({
  tabId: Type.String(),
  title: Type.String(),
  folder: Type.String(),
  paneCount: Type.Integer(),
})

export function listTabs(tabs: Tabs) {
  return defineTool({
    name: 'list_tabs',
    title: 'List tabs',
    description: 'Lists the open tabs (tmux sessions), each with its project folder.',
    effect: 'read',
    input: Type.Object({ cursor: Cursor }),
    output: Type.Object({ tabs: Type.Array(Tab), ...PAGE_FIELDS }),
    async run({ cursor }, { computer }) {
      const { items, ...rest } = page(await tabs.list(computer), cursor)
      return { tabs: items, ...rest }
    },
  })
}

const ListedPane = Type.Object({
  paneId: Type.String(),
  tabId: Type.String(),
  title: Type.String(),
  folder: Type.String(),
  agent: Type.Optional(Type.String()),
  state: State,
  evidence: Type.String(),
  question: Type.Optional(Type.String()),
})

export function listPanes(terminals: Terminals) {
  return defineTool({
    name: 'list_panes',
    title: 'List panes',
    description:
      'Lists terminal panes, with the coding agent in each and its state: working, blocked (with its ' +
      'question), idle, unknown, or none if no agent is running. Start here to get a paneId.',
    effect: 'read',
    input: Type.Object({ tab: TabName, cursor: Cursor }),
    output: Type.Object({ panes: Type.Array(ListedPane), ...PAGE_FIELDS }),
    async run({ tab, cursor }, context) {
      const { observer, panes } = await terminals.inTab(tab, context)
      const snapshots = await observer.lookTwice([...panes.keys()])
      const listed = snapshots.map(({ pane, running, verdict }) => ({
        paneId: pane.paneId,
        // Of the tabs that share a pane, the one that was asked for.
        tabId: (panes.get(pane.paneId) ?? pane).tabId,
        title: cutText(pane.title, TITLE_CHARS),
        folder: pane.folder,
        agent: running?.agent.name,
        ...verdict,
      }))
      const { items, ...rest } = page(listed, cursor)
      return { panes: items, ...rest }
    },
  })
}
