import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { ActionButton } from '../../components/action.js'
import { Age, Empty, Loaded } from '../../components/display.js'
import { Markdown } from '../../components/markdown.js'
import { useHost } from '../../host.js'
import { useLive } from '../../live.js'
import type { Agent, Entry, Results } from '../../tools.js'
import { sentenceCase } from '../../words.js'

const PAGE_SIZE = 30
/** A reader who is this near the end is taken along when more is said. */
const NEAR_END_PX = 240

export function Conversation({ agent }: { agent: Agent }) {
  const { call } = useHost()
  const input = { computer: agent.computer, agent: agent.id, limit: PAGE_SIZE }
  const latest = useLive('agent_transcript', input)
  // Once the reader goes back in time, all that has been shown is kept, so that no gap opens.
  const [kept, setKept] = useState<Results['agent_transcript']>()
  const entries = join(kept?.entries ?? [], latest.result?.entries ?? [])
  const cursor = (kept ?? latest.result)?.nextCursor
  useLayoutEffect(() => setKept(kept && { ...kept, entries }), [latest.result])
  useFollowEnd(latest.result && keyOf(entries.at(-1)))

  async function showEarlier() {
    const earlier = await call('agent_transcript', { ...input, cursor })
    setKept({ ...earlier, entries: [...earlier.entries, ...entries] })
  }

  return (
    <Loaded reading={latest}>
      {({ note, path = 'its log' }) => (
        <>
          {cursor && (
            <ActionButton class="plain" work={showEarlier}>
              Show earlier
            </ActionButton>
          )}
          {entries.length === 0 && <Empty title="Nothing has been said yet" />}
          <div class="conversation" role="log" aria-label="Conversation">
            {withKeys(entries).map(([key, { role, text, time, cut }]) => (
              <div key={key} class={`message ${role}`}>
                <p class="meta">
                  <bdi>{role === 'assistant' ? agent.name : sentenceCase(role)}</bdi>
                  {time && [' · ', <Age time={time} />]}
                </p>
                <Markdown text={text} />
                {cut && <p class="meta">Long text was cut. All of it is in {path}.</p>}
              </div>
            ))}
          </div>
          {note && <p class="meta">{note}</p>}
        </>
      )}
    </Loaded>
  )
}

/** Entries have no ids, and a long text may be cut at another length in another page. */
function keyOf(entry: Entry | undefined): string {
  return entry ? `${entry.time ?? ''} ${entry.role} ${entry.text.slice(0, 100)}` : ''
}

function withKeys(entries: Entry[]): [string, Entry][] {
  const repeats = new Map<string, number>()
  return entries.map((entry) => {
    const repeat = (repeats.get(keyOf(entry)) ?? 0) + 1
    repeats.set(keyOf(entry), repeat)
    return [`${repeat} ${keyOf(entry)}`, entry]
  })
}

/** `older` and then `newer`, with the run of entries that ends one and starts the other shown once. */
function join(older: Entry[], newer: Entry[]): Entry[] {
  const start = older.findIndex((_, from) =>
    older.slice(from).every((entry, index) => keyOf(entry) === keyOf(newer[index])),
  )
  return [...(start < 0 ? older : older.slice(0, start)), ...newer]
}

/** Scrolls to the end at first, and again for each new `last` unless the reader has scrolled away. */
export function useFollowEnd(last: string | undefined): void {
  const page = document.documentElement
  const loaded = useRef(false)
  const follow = !loaded.current || page.scrollHeight - scrollY - innerHeight < NEAR_END_PX
  useLayoutEffect(() => {
    if (last === undefined) return
    loaded.current = true
    if (follow) scrollTo(0, page.scrollHeight)
  }, [last])
}
