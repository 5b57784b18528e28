import type { RefObject } from 'preact'
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { address, partsOf } from '../../addresses.js'
import { useHost } from '../host.js'
import type { Approval, Need, Overview } from '../tools.js'
import { revealed } from '../words.js'
import { ActionButton, useAction, type Action } from './action.js'
import { ApprovalAnswer, PaneAnswer, Reply, Unanswerable } from './answers.js'
import { Avatar } from './avatar.js'
import { Age, Badge, Notice } from './display.js'
import { agentAddress, Link } from './link.js'
import { Markdown } from './markdown.js'
import { toast } from './toast.js'

/** A finger that is already on its way down takes about this long to stop. */
const SETTLE_MS = 600

const MOVED = 'This changed or moved just as you tapped, so that tap did nothing. Read it again.'

interface Props {
  overview: Overview
  /** The inputs of the calls that wait for approval, which only the board can read. */
  approvals?: Approval[]
}

export function NeedList({ needs, ...props }: Props & { needs: Need[] }) {
  return (
    <div class="stack">
      {byUrgency(needs).map((need) => (
        <NeedCard key={`${need.computer} ${need.questionId ?? need.id}`} need={need} {...props} />
      ))}
    </div>
  )
}

/** Those that hold an agent up come first. Otherwise the oldest does, so a new one moves no other. */
export function byUrgency(needs: Need[]): Need[] {
  const blocks = ({ questionId, approvalId }: Need) => Number(Boolean(questionId ?? approvalId))
  return needs.toSorted((a, b) => blocks(b) - blocks(a))
}

function NeedCard({ need, overview, approvals }: Props & { need: Need }) {
  const { call, may, chat } = useHost()
  const card = useRef<HTMLElement>(null)
  const approval = approvals?.find(({ id }) => id === need.approvalId)
  const question = useWholeReply(need) ?? need.question ?? need.summary
  const action = useSettledAction(card, [question, need.request, need.options, approval?.id])
  const computer = overview.computers.find(({ name }) => name === need.computer)
  const title = need.agent ?? (need.approvalId ? 'May this run?' : need.job ? 'Job' : need.computer)
  const more = chat ? address('need', need.id) : placeOf(need)
  const asks = need.kind === 'question'

  async function dismiss() {
    await call('dismiss_need', { id: need.id })
    return 'Dismissed.'
  }

  return (
    <article ref={card} class={`card need ${need.kind}`} aria-label={`${need.kind}: ${title}`}>
      <header class="pictured">
        <Avatar name={need.agent} icon={need.approvalId ? 'shield' : 'terminal'} />
        <h3>{title}</h3>
        <Badge state={need.kind} />
        <p class="meta">
          {need.computer && `${need.computer} · `}
          <Age time={need.since} />
        </p>
      </header>
      {!asks && <p class="said">{revealed(need.summary)}</p>}
      {(asks || need.question) && <Question need={need} text={question} />}
      {need.questionId && (need.unseen ?? (need.cut && !need.request && !need.requestLeftOut)) && (
        <Notice tone="warn">
          {need.request?.cut
            ? 'This is too long to show whole.'
            : 'Part of this question is off the agent’s screen.'}
        </Notice>
      )}
      {computer?.online === false && (
        <Notice icon="moon">
          {computer.name} is asleep or offline, so this may be out of date.
        </Notice>
      )}
      {need.unanswerable && <Unanswerable need={need} action={action} />}
      {need.requestLeftOut && (
        <Notice>This is too long to show beside the others. Answer those first.</Notice>
      )}
      {need.questionId && !need.unanswerable && !need.requestLeftOut && (
        <PaneAnswer need={need} questionId={need.questionId} action={action} />
      )}
      {asks &&
        !need.questionId &&
        (need.taskId ?? !need.paneId) &&
        need.agent &&
        may('send_task') && (
          <Reply need={need} agent={need.agentId ?? need.agent} action={action} />
        )}
      {!chat && need.approvalId && <ApprovalAnswer approval={approval} action={action} />}
      <footer>
        {more && (
          <Link to={more} class="button plain">
            {chat ? 'Open on the board' : need.job ? 'See its output' : 'Open agent'}
          </Link>
        )}
        {need.id && !need.approvalId && may('dismiss_need') && (
          <ActionButton class="plain quiet" action={action} work={dismiss}>
            Dismiss
          </ActionButton>
        )}
      </footer>
    </article>
  )
}

function Question({ need, text }: { need: Need; text: string }) {
  // A dialog quotes a command, which must be shown letter for letter.
  const { request } = need
  if (need.questionId && !request) return <pre class="said quoted">{revealed(text)}</pre>
  if (request)
    return (
      <>
        <p class="said">{revealed(text.replace(`\n${request.text}`, () => ''))}</p>
        <pre class="said quoted" aria-label="What would be allowed">
          {revealed(request.text)}
        </pre>
        {request.folder && <p class="meta">In {revealed(request.folder)}</p>}
      </>
    )
  return (
    <>
      <Markdown text={text} />
      {need.guessed && <p class="meta">Its last message reads like a question.</p>}
    </>
  )
}

/** A need has only the start of a long question from a task. The task itself has all of it. */
function useWholeReply({ computer, agentId, taskId, question, cut }: Need): string | undefined {
  const { call, chat } = useHost()
  const [reply, setReply] = useState<string>()
  useEffect(() => {
    if (chat || !taskId || !cut) return
    call('agent_replies', { computer, agent: agentId, taskId }).then(
      ({ tasks }) => setReply(tasks[0]?.reply),
      () => undefined,
    )
  }, [question])
  return reply
}

/** The page that has more about a need. An agent's page shows only its own, so they need no link. */
function placeOf({ job, computer, agentId: id }: Need): string | undefined {
  if (job) return address('job', job)
  const [page] = partsOf(location.hash)
  return id && page !== 'agent' ? agentAddress({ computer, id }) : undefined
}

/** An action that refuses a tap meant for whatever stood in this place a moment ago. */
function useSettledAction(card: RefObject<HTMLElement | null>, content: unknown): Action {
  const action = useAction()
  const [settled, setSettled] = useState(false)
  const last = useRef<{ content?: string; top?: number; timer?: ReturnType<typeof setTimeout> }>({})
  function check(now = last.current.content) {
    const top = card.current?.offsetTop
    if (now === last.current.content && top === last.current.top) return
    clearTimeout(last.current.timer)
    last.current = { content: now, top, timer: setTimeout(() => setSettled(true), SETTLE_MS) }
    setSettled(false)
  }
  useLayoutEffect(() => check(JSON.stringify(content)))
  // A card is also moved by what grows above it, such as a conversation, without being drawn again.
  useLayoutEffect(() => {
    const resized = new ResizeObserver(() => check())
    for (const element of [card.current?.parentElement, document.body])
      if (element) resized.observe(element)
    return () => resized.disconnect()
  }, [])
  if (settled || action.busy) return action
  return { busy: true, run: () => toast.set({ text: MOVED, bad: true }) }
}
