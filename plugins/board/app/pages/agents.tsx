import { useState } from 'preact/hooks'
import { AgentRows } from '../components/agents.js'
import { Empty, Loaded } from '../components/display.js'
import { Page } from '../components/page.js'
import { useHost } from '../host.js'
import { call } from '../http.js'
import { useLoaded } from '../live.js'
import type { Agent, Overview } from '../tools.js'
import { count, kindOf } from '../words.js'
import { StartButton } from './home.js'

const PAGE_SIZE = 100

async function listAgents() {
  const agents: Agent[] = []
  let cursor: string | undefined
  do {
    const page = await call('list_agents', { cursor, limit: 1000 })
    agents.push(...page.agents)
    cursor = page.nextCursor
  } while (cursor)
  return agents
}

/** The long list is read once. The overview keeps the active ones fresh. */
function freshened(listed: Agent[], active: Agent[]): Agent[] {
  const isSame = (old: Agent, now: Agent) =>
    old.computer === now.computer &&
    // An agent takes its session's id once its log is known.
    (old.id === now.id || (old.source === 'pane' && old.paneId === now.paneId))
  return [...active, ...listed.filter((old) => !active.some((now) => isSame(old, now)))]
}

export function AgentsPage({ overview }: { overview: Overview }) {
  const { kinds } = useHost()
  const all = useLoaded('all', listAgents)
  const [query, setQuery] = useState('')
  const [shown, setShown] = useState(PAGE_SIZE)
  const matches = (agent: Agent) =>
    `${agent.name} ${agent.computer} ${kindOf(agent, kinds).title} ${agent.folder ?? ''}`
      .toLowerCase()
      .includes(query.trim().toLowerCase())

  return (
    <Page title="Agents" actions={<StartButton />}>
      <input
        type="search"
        aria-label="Find an agent"
        placeholder="Find by name, computer or folder"
        value={query}
        onInput={(event) => setQuery(event.currentTarget.value)}
      />
      <Loaded reading={all}>
        {(listed) => {
          const found = freshened(listed, overview.agents).filter(matches)
          if (found.length === 0) return <Empty title="No agents found" />
          return (
            <>
              <p class="meta">{count(found.length, 'agent')}</p>
              <div class="card">
                <AgentRows agents={found.slice(0, shown)} located />
              </div>
              {found.length > shown && (
                <button onClick={() => setShown(shown + PAGE_SIZE)}>Show more</button>
              )}
            </>
          )
        }}
      </Loaded>
    </Page>
  )
}
