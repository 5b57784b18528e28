import type { ComponentChildren } from 'preact'
import { useRef, useState } from 'preact/hooks'
import { upload } from '../../attachments.js'
import { useAction } from '../../components/action.js'
import { Icon } from '../../components/icon.js'
import { TextBox } from '../../components/text-box.js'
import { useDraft, useHost } from '../../host.js'
import { sendMessage, sendTask } from '../../sending.js'
import type { Agent } from '../../tools.js'

interface Props {
  agent: Agent
  children: ComponentChildren
}

export function takesMessages({ paneId, may }: Agent): boolean {
  return paneId !== undefined || may.includes('message')
}

/** Sends a message to an agent that takes them, and a task to any other. */
export function Composer({ agent, children }: Props) {
  const host = useHost()
  const { computer, paneId } = agent
  const isMessage = takesMessages(agent)
  const action = useAction()
  // A new agent's id may change while the owner types, and its pane's does not.
  const draft = useDraft(`message ${computer} ${paneId ?? agent.id}`)
  // `path` is set once the file is on the computer, so a second try does not upload it again.
  const [attachment, setAttachment] = useState<{ file: File; path?: string }>()
  const [progress, setProgress] = useState<number>()
  const picker = useRef<HTMLInputElement>(null)

  async function withAttachment(): Promise<string> {
    if (!attachment) return draft.text
    const { file } = attachment
    const uploaded = () => upload(computer, file, setProgress).finally(() => setProgress(undefined))
    const path = attachment.path ?? (await uploaded())
    setAttachment({ file, path })
    return `${draft.text}\n\nAttached file: ${path}`.trim()
  }

  async function send() {
    const words = await withAttachment()
    const deliver = isMessage ? sendMessage : sendTask
    const outcome = await deliver(host, { computer, agent: agent.id }, words)
    draft.sent()
    setAttachment(undefined)
    return outcome
  }

  function pick({ currentTarget }: { currentTarget: HTMLInputElement }) {
    const file = currentTarget.files?.[0]
    if (file) setAttachment({ file })
    currentTarget.value = ''
  }

  if (!host.may(isMessage ? 'send_message' : 'send_task')) return null
  return (
    <div class="composer">
      {children}
      {attachment && (
        <div class="attachment">
          <span class="name">{attachment.file.name}</span>
          {progress !== undefined && <progress aria-label="Upload" value={progress} />}
          <button
            class="plain round"
            aria-label="Remove the attachment"
            disabled={action.busy}
            onClick={() => setAttachment(undefined)}
          >
            <Icon name="close" />
          </button>
        </div>
      )}
      <TextBox
        label={isMessage ? 'Send a message' : 'Send a task'}
        draft={draft}
        attached={attachment !== undefined}
        busy={action.busy}
        onSend={() => action.run(send)}
      >
        {host.may('request_file') && (
          <>
            <button
              class="plain round"
              aria-label="Attach a file"
              disabled={action.busy}
              onClick={() => picker.current?.click()}
            >
              <Icon name="attach" />
            </button>
            <input ref={picker} type="file" hidden onChange={pick} />
          </>
        )}
      </TextBox>
    </div>
  )
}
