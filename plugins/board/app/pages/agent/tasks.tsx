import { useState } from 'preact/hooks'
import { ActionButton } from '../../components/action.js'
import { Age, Badge, Empty, Loaded } from '../../components/display.js'
import { Markdown } from '../../components/markdown.js'
import { useHost } from '../../host.js'
import { useLive } from '../../live.js'
import type { Recipient } from '../../sending.js'
import type { Agent, Task } from '../../tools.js'
import { useFollowEnd } from './conversation.js'

export function Tasks({ agent }: { agent: Agent }) {
  const to = { computer: agent.computer, agent: agent.id }
  const reading = useLive('agent_replies', to)
  const last = reading.result?.tasks.at(-1)
  useFollowEnd(last && last.taskId + last.status)
  return (
    <Loaded reading={reading}>
      {({ tasks, nextCursor }) => (
        <>
          {nextCursor && <p class="meta">These are its latest {tasks.length} tasks.</p>}
          {tasks.length === 0 && <MailSetup to={to} />}
          {tasks.map((task) => (
            <TaskCard key={task.taskId} task={task} to={to} />
          ))}
        </>
      )}
    </Loaded>
  )
}

function TaskCard({ task, to }: { task: Task; to: Recipient }) {
  const { call, may } = useHost()
  const { taskId, status, sentAt, reply, note } = task
  async function withdraw() {
    const now = await call('cancel_task', { ...to, taskId })
    if (now.status !== 'cancelled') return `It was not withdrawn: it is ${now.status}.`
    return now.mayHaveStarted ? 'Withdrawn, but the agent may have started.' : 'Withdrawn.'
  }
  return (
    <article class="card task">
      <header>
        <p class="meta">{sentAt && ['Sent ', <Age time={sentAt} />]}</p>
        <Badge state={status} />
      </header>
      <p class="said">{task.task ?? taskId}</p>
      {reply && <Markdown text={reply} />}
      {note && <p class="meta">{note}</p>}
      {['queued', 'pending'].includes(status) && may('cancel_task') && (
        <ActionButton class="start" work={withdraw}>
          Withdraw
        </ActionButton>
      )}
    </article>
  )
}

function MailSetup({ to }: { to: Recipient }) {
  const { call } = useHost()
  const [instruction, setInstruction] = useState<string>()
  const setUp = async () =>
    setInstruction((await call('agent_mail_setup', to)).agents[0]?.instruction)
  return (
    <Empty title="No tasks yet">
      {instruction ? (
        <>
          <p>Its mail folders are ready. Paste this to the agent, once:</p>
          {isSecureContext && (
            <ActionButton class="primary" work={() => copy(instruction)}>
              Copy
            </ActionButton>
          )}
          <pre class="quoted">{instruction}</pre>
        </>
      ) : (
        <>
          <p>Before its first task, an agent needs mail folders and must be told about them.</p>
          <ActionButton work={setUp}>Set up its mail</ActionButton>
        </>
      )}
    </Empty>
  )
}

async function copy(text: string): Promise<string> {
  await navigator.clipboard.writeText(text)
  return 'Copied.'
}
