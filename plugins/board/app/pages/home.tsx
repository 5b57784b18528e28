import { address } from '../../addresses.js'
import { AgentsByComputer } from '../components/agents.js'
import { Avatar } from '../components/avatar.js'
import { Advice, Age, Badge, Empty } from '../components/display.js'
import { Icon } from '../components/icon.js'
import { NeedList } from '../components/needs.js'
import { Page, Section } from '../components/page.js'
import { useHost } from '../host.js'
import { connection, useLive } from '../live.js'
import { useStore } from '../store.js'
import type { Computer, Job, Need, Overview } from '../tools.js'
import { count, needCount } from '../words.js'

export function Home({ overview }: { overview: Overview }) {
  const { needs, agents, quiet, jobs, computers } = overview
  const working = agents.filter(
    (agent) =>
      agent.state === 'working' &&
      computers.some(({ name, online }) => online && name === agent.computer),
  )
  const unused = needs.length + agents.length + quiet + jobs.length === 0
  const about = [
    count(agents.length + quiet, 'agent'),
    working[0] && ` · ${working.length} working`,
  ]
  return (
    <Page title="Overview" about={!unused && about} actions={<StartButton />}>
      <div class="columns">
        {unused ? (
          <FirstSteps />
        ) : (
          <Section title="Needs you" count={needCount(overview)}>
            {needs.length === 0 && <NoNeeds computers={computers} />}
            <Needs needs={needs} overview={overview} />
            <MoreNeeds overview={overview} />
          </Section>
        )}
        <div class="stack wide">
          <Section title="Agents">
            <AgentsByComputer agents={agents} computers={computers} />
            {quiet > 0 && (
              <a class="button plain" href={address('agents')}>
                See {count(quiet, 'more agent')}
              </a>
            )}
          </Section>
          {jobs.length > 0 && <Jobs jobs={jobs} more={overview.leftOut?.jobs ?? 0} />}
        </div>
      </div>
    </Page>
  )
}

/** All is not known to be well while a computer cannot be heard. */
function NoNeeds({ computers }: { computers: Computer[] }) {
  const away = computers.filter(({ online }) => !online).map(({ name }) => name)
  if (away.length === 0) return <Empty icon="check" title="Nothing needs you" />
  return (
    <Empty icon="moon" title="Nothing is known to need you">
      <p>There is no news from {away.join(', ')}.</p>
    </Empty>
  )
}

function MoreNeeds({ overview: { leftOut } }: { overview: Overview }) {
  if (!leftOut?.needs) return null
  return <p class="row quiet">{leftOut.needs} more will show as you deal with these.</p>
}

/** Where a notice leads. */
export function NeedPage({ id, overview }: { id: string; overview: Overview }) {
  const needs = overview.needs.filter((need) => need.id === id)
  const others = overview.needs.filter((need) => need.id !== id)
  // An overview that is old, or not whole, cannot show that a need has gone.
  const isGone = useStore(connection).state === 'live' && !overview.leftOut?.needs && !needs[0]
  return (
    <Page title="Needs you" back>
      {isGone && <Empty icon="check" title="This no longer needs you" />}
      <h2 class="unseen">From the notice</h2>
      <Needs needs={needs} overview={overview} />
      {others.length > 0 && (
        <Section title="Also waiting" count={others.length}>
          <Needs needs={others} overview={overview} />
          <MoreNeeds overview={overview} />
        </Section>
      )}
    </Page>
  )
}

/** Needs, with the inputs of those that are approvals. */
export function Needs({ needs, overview }: { needs: Need[]; overview: Overview }) {
  const asked = needs.some(({ approvalId }) => approvalId)
  const { result } = useLive('list_approvals', asked ? {} : undefined)
  if (needs.length === 0) return null
  return <NeedList needs={needs} overview={overview} approvals={result?.approvals} />
}

export function StartButton() {
  if (!useHost().may('start_agent')) return null
  return (
    <a class="button" href={address('start')} aria-label="Start an agent">
      <Icon name="plus" /> Start
    </a>
  )
}

function Jobs({ jobs, more }: { jobs: Job[]; more: number }) {
  return (
    <Section title="Running jobs">
      <ul class="card rows">
        {jobs.map(({ job, label, computer, startedAt }) => (
          <li key={job}>
            <a class="row pictured" href={address('job', job)}>
              <Avatar icon="terminal" />
              <strong class="name">{label}</strong>
              <Badge state="running" />
              <span class="meta">
                {computer} · started <Age time={startedAt} />
              </span>
            </a>
          </li>
        ))}
        {more > 0 && <li class="row quiet">And {more} more.</li>}
      </ul>
    </Section>
  )
}

function FirstSteps() {
  const { may, kinds } = useHost()
  const titles = kinds.filter(({ canStart }) => canStart).map(({ title }) => title)
  const anyOfThem = new Intl.ListFormat('en-GB', { type: 'disjunction' }).format(titles)
  const terminal = may('start_agent')
    ? `Press Start, or run ${anyOfThem} in tmux. It shows here by itself.`
    : 'Add `tools-panes` under `plugins` in the config, to see coding agents in tmux.'
  const reach =
    location.protocol === 'https:' ? 'Run' : 'Give the gateway an HTTPS `publicUrl`, run'
  const steps = {
    'Run an agent': terminal,
    'Add another computer':
      'Name it under `computers` in the config, then run `gangway enroll NAME`.',
    'Put this on your phone': `${reach} \`gangway board\` and scan its code. Then turn on notifications in Settings.`,
  }
  return (
    <Section title="Get started">
      <ol class="card steps">
        {Object.entries(steps).map(([title, text]) => (
          <li>
            <strong>{title}</strong>
            <p class="quiet">
              <Advice text={text} />
            </p>
          </li>
        ))}
      </ol>
    </Section>
  )
}
