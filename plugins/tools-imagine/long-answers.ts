// This runs on the computer.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Outcome } from './outcome.js'

/** In characters of JSON. With the rest of a result, it is within what core allows a job. */
const MAX_ANSWER_CHARS = 27_000
/** As many as core keeps jobs, so that no job that can be read names a file that has gone. */
const MOST_KEPT = 200
const SAVED = /^\d+-[\da-f-]+\.md$/

/** An answer too long for a result is cut, and saved whole in `folder`. */
export function fitAnswer(whole: string, folder: string): Pick<Outcome, 'answer' | 'cut'> {
  let answer = whole.slice(0, MAX_ANSWER_CHARS)
  while (JSON.stringify(answer).length > MAX_ANSWER_CHARS)
    answer = answer.slice(0, answer.length * 0.9)
  if (answer === whole) return { answer }
  answer = answer.replace(/[\uD800-\uDBFF]$/, '')
  return { answer, cut: { path: save(whole, folder), omitted: whole.length - answer.length } }
}

function save(answer: string, folder: string): string | undefined {
  const path = join(folder, `${Date.now()}-${crypto.randomUUID()}.md`)
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    const earlier = readdirSync(folder).filter((name) => SAVED.test(name))
    for (const name of earlier.sort().slice(0, 1 - MOST_KEPT)) {
      rmSync(join(folder, name), { force: true })
    }
    writeFileSync(path, answer, { mode: 0o600 })
    return path
  } catch {
    // A full disk must not turn a run that succeeded, and was paid for, into a failure.
    return undefined
  }
}
