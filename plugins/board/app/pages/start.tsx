import { useState } from 'preact/hooks'
import { submitting, useAction } from '../components/action.js'
import { Field } from '../components/field.js'
import { agentAddress } from '../components/link.js'
import { Page } from '../components/page.js'
import { useDraft, useHost } from '../host.js'
import type { Overview } from '../tools.js'

const PROGRAMS = ['claude', 'codex', 'gemini', 'grok']

export function StartPage({ overview: { computers, agents } }: { overview: Overview }) {
  const { call } = useHost()
  const action = useAction()
  const [computer, setComputer] = useState(
    (computers.find((each) => each.online) ?? computers[0])?.name,
  )
  // These two stay filled in, since the next agent is often like the last.
  const program = useDraft('start program')
  const folder = useDraft('start folder')
  const prompt = useDraft('start prompt')
  const worktree = useDraft('start worktree')
  const folders = agents.flatMap((agent) => (agent.computer === computer && agent.folder) || [])

  async function start() {
    const { paneId, note } = await call('start_agent', {
      computer,
      program: program.text.trim(),
      folder: folder.text.trim(),
      prompt: prompt.text.trim() || undefined,
      worktree: worktree.text.trim() || undefined,
    })
    prompt.sent()
    worktree.sent()
    location.replace(agentAddress({ computer: computer ?? '', id: paneId }, 'screen'))
    return note ?? 'Started.'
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
        <Field
          label="Program"
          hint="claude, codex, gemini, grok, or one from your config."
          draft={program}
          suggestions={PROGRAMS}
          required
        />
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
