import { useState } from 'preact/hooks'
import { submitting, useAction } from '../components/action.js'
import { Field } from '../components/field.js'
import { agentAddress } from '../components/link.js'
import { Page } from '../components/page.js'
import { useDraft, useHost } from '../host.js'
import type { Overview } from '../tools.js'

export function StartPage({ overview: { computers, agents } }: { overview: Overview }) {
  const { call, kinds } = useHost()
  const action = useAction()
  const [computer, setComputer] = useState(
    (computers.find((each) => each.online) ?? computers[0])?.name,
  )
  // These two stay filled in, since the next agent is often like the last.
  const lastProgram = useDraft('start program')
  const folder = useDraft('start folder')
  const prompt = useDraft('start prompt')
  const title = useDraft('start title')
  const worktree = useDraft('start worktree')
  const offered = kinds.filter(({ canStart }) => canStart)
  const program =
    (offered.find((kind) => kind.program === lastProgram.text) ?? offered[0])?.program ?? ''
  const folders = agents.flatMap((agent) => (agent.computer === computer && agent.folder) || [])

  async function start() {
    const {
      paneId,
      agentId = paneId,
      detail,
    } = await call('start_agent', {
      computer,
      program,
      folder: folder.text.trim(),
      prompt: prompt.text.trim() || undefined,
      title: title.text.trim() || undefined,
      worktree: worktree.text.trim() || undefined,
    })
    prompt.sent()
    title.sent()
    worktree.sent()
    location.replace(agentAddress({ computer: computer ?? '', id: agentId }, 'screen'))
    return detail ?? 'Started.'
  }

  return (
    <Page title="Start an agent" back>
      <form class="card padded stack" onSubmit={submitting(() => action.run(start))}>
        {computers.length > 1 && (
          <label>
            Computer
            <select value={computer} onChange={(event) => setComputer(event.currentTarget.value)}>
              {computers.map(({ name, online }) => (
                <option value={name}>{online ? name : `${name} (offline)`}</option>
              ))}
            </select>
          </label>
        )}
        <label>
          Program
          <select value={program} onChange={(event) => lastProgram.set(event.currentTarget.value)}>
            {offered.map((kind) => (
              <option value={kind.program}>{kind.title}</option>
            ))}
          </select>
        </label>
        <Field
          label="Folder"
          hint="On that computer, such as ~/projects/shop."
          draft={folder}
          suggestions={[...new Set(folders)]}
          required
        />
        <label>
          First prompt
          <textarea
            rows={4}
            value={prompt.text}
            onInput={(event) => prompt.set(event.currentTarget.value)}
          />
        </label>
        <Field
          label="Name"
          hint="Optional. It has this name in every list and notice."
          draft={title}
        />
        <Field
          label="New branch"
          hint="Optional. The agent then works in a git worktree of its own."
          draft={worktree}
        />
        <button class="primary" aria-disabled={action.busy}>
          {action.busy ? 'Starting…' : 'Start'}
        </button>
      </form>
    </Page>
  )
}
