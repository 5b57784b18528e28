import { Presence } from '../components/agents.js'
import { Advice, Loaded } from '../components/display.js'
import { Icon } from '../components/icon.js'
import { Page } from '../components/page.js'
import { useLive } from '../live.js'
import type { Check } from '../tools.js'

export function ComputersPage() {
  return (
    <Page title="Computers">
      <Loaded reading={useLive('status', {})}>
        {({ computers, checks }) => (
          <>
            {computers.map((computer) => (
              <section key={computer.name} class="card group">
                <header>
                  <Icon name={computer.online ? 'computer' : 'moon'} />
                  <h2>{computer.name}</h2>
                  <Presence computer={computer} />
                </header>
                <Checks checks={computer.checks} asleep={!computer.online} />
              </section>
            ))}
            <section class="card group">
              <header>
                <Icon name="logo" />
                <h2>The gateway</h2>
              </header>
              <Checks checks={checks} />
            </section>
          </>
        )}
      </Loaded>
    </Page>
  )
}

const VERDICTS = {
  bad: { icon: 'alert', word: 'Problem' },
  neutral: { icon: 'minus', word: 'Note' },
  good: { icon: 'check', word: 'Fine' },
} as const

/** Problems come first. A computer that sleeps is normal, so its advice is not in red. */
function Checks({ checks, asleep }: { checks: Check[]; asleep?: boolean }) {
  const toneOf = ({ ok, optional }: Check) => (ok ? 'good' : optional || asleep ? 'neutral' : 'bad')
  const ordered = checks.toSorted(
    (a, b) => Number(toneOf(b) === 'bad') - Number(toneOf(a) === 'bad'),
  )
  return (
    <ul class="rows">
      {checks.length === 0 && <li class="row quiet">Nothing to report.</li>}
      {ordered.map((check) => (
        <li class={`check ${toneOf(check)}`}>
          <Icon name={VERDICTS[toneOf(check)].icon} />
          <div>
            <span class="unseen">{VERDICTS[toneOf(check)].word}: </span>
            <strong>{check.name}</strong>
            <p class="quiet">
              <Advice text={check.detail} />
            </p>
            {check.fix && (
              <p class="fix">
                <Advice text={check.fix} />
              </p>
            )}
          </div>
        </li>
      ))}
    </ul>
  )
}
