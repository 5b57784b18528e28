import { useRef } from 'preact/hooks'
import { ActionButton } from '../components/action.js'
import { Badge, Loaded, Notice, Terminal } from '../components/display.js'
import { Page } from '../components/page.js'
import { useHost } from '../host.js'
import { useLive } from '../live.js'
import type { Overview, Results } from '../tools.js'
import { duration } from '../words.js'

export function JobPage({ job, overview }: { job: string; overview?: Overview }) {
  const { call } = useHost()
  const reading = useLive('get_job', { job, brief: false })
  // The overview names a job only while it runs.
  const label = useRef('Job')
  label.current = overview?.jobs.find((each) => each.job === job)?.label ?? label.current
  const cancel = async () => `The job is ${(await call('cancel_job', { job })).state}.`
  const { result } = reading
  const confirm = {
    title: 'Cancel this job?',
    text: 'All that it started ends too.',
    yes: 'Cancel it',
  }

  return (
    <Page title={label.current} back about={result && <Summary {...result} />}>
      <Loaded reading={reading}>
        {(now) => (
          <>
            {now.failure && <Notice tone="bad">{now.failure.message}</Notice>}
            <Terminal label="Output" text={outputOf(now) || 'It has printed nothing.'} />
            {now.state === 'running' && (
              <ActionButton class="danger start" confirm={confirm} work={cancel}>
                Cancel job
              </ActionButton>
            )}
          </>
        )}
      </Loaded>
    </Page>
  )
}

function Summary({ state, elapsedMs, result }: Results['get_job']) {
  const exitCode = result && 'exitCode' in result ? result.exitCode : undefined
  return (
    <>
      <Badge state={exitCode ? 'failed' : state} /> {duration(elapsedMs)}
      {typeof exitCode === 'number' && ` · exit code ${exitCode}`}
    </>
  )
}

function outputOf({ progress, result }: Results['get_job']): string {
  if (!result) return progress
  // A job's result is that of the tool which started it, and any plugin may have such a tool.
  if ('stdout' in result) return [result.stdout, 'stderr' in result ? result.stderr : ''].join('')
  return `${progress}\n${JSON.stringify(result, null, 2)}`.trim()
}
