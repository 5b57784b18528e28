import { useState } from 'preact/hooks'
import { submitting } from '../components/action.js'
import { Badge, Empty, Loaded } from '../components/display.js'
import { Field } from '../components/field.js'
import { Page } from '../components/page.js'
import { call } from '../http.js'
import { useLoaded } from '../live.js'
import type { AuditEntry } from '../tools.js'
import { revealed } from '../words.js'

const LIMIT = 100
/** The rows are shown in the browser's zone, so that is what a typed time means too. */
const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone
const FILTERS = {
  tool: 'Tool',
  account: 'Account',
  computer: 'Computer',
  since: 'Since',
  until: 'Until',
}

export function AuditPage() {
  const [typed, setTyped] = useState<Record<string, string>>({ since: '24h' })
  const [asked, setAsked] = useState({ filters: typed, at: 0 })
  // On a phone the filters would fill the screen.
  const [unfolded, setUnfolded] = useState(matchMedia('(min-width: 52rem)').matches)
  const given = Object.entries(asked.filters)
    .map(([name, text]) => [name, text.trim()] as const)
    .filter(([, text]) => text !== '')
  const reading = useLoaded(JSON.stringify(asked), () =>
    call('read_audit', { ...Object.fromEntries(given), timeZone: TIME_ZONE, limit: LIMIT }),
  )
  function ask(filters: Record<string, string>) {
    setTyped(filters)
    setAsked({ filters, at: Date.now() })
  }
  const seen = (name: string) =>
    reading.result?.entries.flatMap((entry) => {
      const value =
        name === 'tool' || name === 'account' || name === 'computer' ? entry[name] : null
      return value ?? []
    })

  return (
    <Page title="Audit log">
      <details
        class="card"
        open={unfolded}
        onToggle={(event) => setUnfolded(event.currentTarget.open)}
      >
        <summary class="setting">
          <strong>Filters</strong>
          <span class="meta">{given.map((filter) => filter.join(' ')).join(' · ')}</span>
        </summary>
        <form class="filters" onSubmit={submitting(() => ask(typed))}>
          {Object.entries(FILTERS).map(([name, label]) => (
            <Field
              label={label}
              draft={{
                text: typed[name] ?? '',
                set: (text) => setTyped({ ...typed, [name]: text }),
              }}
              suggestions={[...new Set(seen(name))]}
            />
          ))}
          <button class="primary">Show</button>
          <p class="meta">
            A time is an age such as 30m, 12h or 7d, or a date such as 2026-01-31, in your time
            zone.
          </p>
        </form>
      </details>
      <Loaded reading={reading}>
        {({ entries, omitted }) =>
          entries.length === 0 ? (
            <Empty title="No entry matches" />
          ) : (
            <>
              <ul class="card rows">
                {entries.toReversed().map((entry) => (
                  <Entry {...entry} />
                ))}
              </ul>
              {!!omitted && (
                <button onClick={() => ask({ ...asked.filters, until: entries[0]?.time ?? '' })}>
                  Show older ({omitted})
                </button>
              )}
            </>
          )
        }
      </Loaded>
    </Page>
  )
}

function Entry({ time, tool, account, client, computer, outcome, ...entry }: AuditEntry) {
  const when = new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'medium' })
  const took = entry.durationMs !== null && `${entry.durationMs} ms`
  return (
    <li>
      <details>
        <summary class="row">
          <strong class="name">{tool ?? 'request'}</strong>
          <Badge state={outcome} tone={/^[A-Z_]+$/.test(outcome) ? 'bad' : undefined} />
          <span class="meta">
            {[when, account, client, computer, took].filter(Boolean).join(' · ')}
          </span>
        </summary>
        <pre class="quoted">{revealed(JSON.stringify(entry.arguments, null, 2))}</pre>
        {entry.details !== undefined && (
          <pre class="quoted">{revealed(JSON.stringify(entry.details, null, 2))}</pre>
        )}
      </details>
    </li>
  )
}
