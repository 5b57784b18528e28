// Small things that only show something.
import type { ComponentChildren } from 'preact'
import type { Failure } from '../../protocol.js'
import type { Reading } from '../live.js'
import { Store, useStore } from '../store.js'
import { age, sentenceCase } from '../words.js'
import { Icon, type IconName } from './icon.js'

type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'neutral'

/** The states of agents, tasks and jobs, and the kinds of need. Any other is neutral. */
const TONES: Record<string, Tone> = {
  working: 'busy',
  running: 'busy',
  pending: 'busy',
  done: 'good',
  ok: 'good',
  online: 'good',
  blocked: 'warn',
  question: 'warn',
  approval: 'warn',
  stuck: 'warn',
  unclear: 'warn',
  failed: 'bad',
  timed_out: 'bad',
  lost: 'bad',
  missing: 'bad',
}

/** A long run of box-drawing characters. */
const RULE = /[\u2500-\u259f]{20}/

const ticks = new Store(0)
setInterval(() => ticks.set(ticks.value + 1), 15_000)

export function Age({ time }: { time: string }) {
  useStore(ticks)
  return (
    <time dateTime={time} title={new Date(time).toLocaleString()}>
      {age(time, Date.now())}
    </time>
  )
}

export function Badge({ state, tone = TONES[state] ?? 'neutral' }: { state: string; tone?: Tone }) {
  return <span class={`badge ${tone}`}>{sentenceCase(state)}</span>
}

export function Notice(props: { tone?: Tone; icon?: IconName; children: ComponentChildren }) {
  return (
    <div class={`notice ${props.tone ?? 'neutral'}`}>
      {props.icon && <Icon name={props.icon} />}
      <div>{props.children}</div>
    </div>
  )
}

/** The gateway's own advice, in which commands stand between backticks. */
export function Advice({ text }: { text: string }) {
  return <>{text.split('`').map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>
}

export function Problem({ error }: { error: Failure }) {
  const away = error.code === 'COMPUTER_OFFLINE'
  return (
    <Notice tone={away ? 'neutral' : 'bad'} icon={away ? 'moon' : 'alert'}>
      <Advice text={`${error.problem} ${error.fix}`} />
    </Notice>
  )
}

export function Empty(props: { icon?: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class={`card empty ${props.icon === 'check' ? 'good' : 'neutral'}`}>
      {props.icon && <Icon name={props.icon} />}
      <strong>{props.title}</strong>
      {props.children}
    </div>
  )
}

/** Shows a result once there is one. After a failure the last result stays, under the reason. */
export function Loaded<Result>(props: {
  reading: Reading<Result>
  children: (result: Result) => ComponentChildren
}) {
  const { result, error } = props.reading
  return (
    <>
      {error && <Problem error={error} />}
      {result !== undefined && props.children(result)}
      {result === undefined && !error && <p class="loading">Loading…</p>}
    </>
  )
}

/** Lines wrap to fit a phone, but for rules. It takes the focus, so that a keyboard can scroll it. */
export function Terminal({ label, text }: { label: string; text: string }) {
  const lines = text.trimEnd().split('\n')
  return (
    <div class="terminal" role="group" aria-label={label} tabIndex={0}>
      <div>
        {lines.map((line) => (
          <pre class={RULE.test(line) ? 'rule' : undefined}>{line.trimEnd() || ' '}</pre>
        ))}
      </div>
    </div>
  )
}
