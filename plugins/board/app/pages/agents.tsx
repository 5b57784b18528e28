import { useState } from 'preact/hooks'
import { AgentRows } from '../components/agents.js'
import { Empty, Loaded } from '../components/display.js'
import { Page } from '../components/page.js'
import { call } from '../http.js'
import { useLoaded } from '../live.js'
import type { Agent, Overview } from '../tools.js'
import { count, kindOf } from '../words.js'
import { StartButton } from './home.js'

const PAGE_SIZE = 100

/** Every agent, or those up to the first that is `wanted`. */
export async function listAgents(computer?: string, wanted?: (agent: Agent) => boolean) {
  const agents: Agent[] = []
  let cursor: string | undefined
  do {
    const page = await call('list_agents', { computer, cursor, limit: 1000 })
    agents.push(...page.agents)
    cursor = wanted && page.agents.some(wanted) ? undefined : page.nextCursor
  } while (cursor)
  return agents
}

export function AgentsPage({ overview }: { overview: Overview }) {
  const all = useLoaded('all', listAgents)
  const [query, setQuery] = useState('')
  const [shown, setShown] = useState(PAGE_SIZE)
  const matches = (agent: Agent) =>
    `${agent.name} ${agent.computer} ${kindOf(agent)} ${agent.folder ?? ''}`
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
          // The long list is read once. The overview keeps the active ones fresh.
          const key = ({ computer, id }: Agent) => `${computer} ${id}`
          const active = new Set(overview.agents.map(key))
          const quiet = listed.filter((agent) => !active.has(key(agent)))
          const found = [...overview.agents, ...quiet].filter(matches)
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
