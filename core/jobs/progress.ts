import { GangwayError } from '../../protocol/errors.js'
import type { JobPage, Position } from '../../protocol/jobs.js'
import { fitText } from '../../protocol/text.js'

/** The most that `progress` takes of a result, in characters of JSON. */
export const PROGRESS_CHARS = 10_000
const LINE_CHARS = 200

/** The text of a page: `own` if the kind made lines of it, and otherwise the output itself. */
export function joinOutput(page: JobPage, own: string[] | undefined): string {
  if (own) return fitLines(own)
  return [page.stdout.text, page.stderr.text, page.screen]
    .filter(Boolean)
    .reduce((all, part) => (all === '' || all.endsWith('\n') ? all + part : `${all}\n${part}`), '')
}

/** A line that says how much output a page passed over, if it did. */
export function noticeOfSkip({ stdout, stderr }: JobPage, newest: boolean): string {
  const skipped = stdout.skippedBytes + stderr.skippedBytes
  if (skipped === 0) return ''
  return newest
    ? `[… ${skipped} earlier bytes; to read from the start, give get_job after: "0" …]\n`
    : `[… ${skipped} bytes were not kept …]\n`
}

export function noticeOfUnsaved(bytes: number): string {
  return `\n[… ${bytes} bytes of the output could not be saved on the computer …]\n`
}

function fitLines(lines: string[]): string {
  const whole = Buffer.from(lines.join('\n'))
  const kept = fitText(whole, PROGRESS_CHARS - 500, 'end')
  const omitted = whole.length - kept.length
  return `${omitted > 0 ? `[… ${omitted} bytes omitted …]\n` : ''}${kept.toString()}`
}

/** The last lines that say something, each short enough for a client's status line. */
export function lastLines(text: string, count: number): string[] {
  return text
    .split(/[\r\n]/)
    .filter((line) => line.trim() !== '')
    .slice(-count)
    .map((line) => line.slice(0, LINE_CHARS).replace(/[\p{Cc}\p{Cs}]/gu, ' '))
}

export function formatAfter({ stdout, stderr }: Position): string {
  return `${stdout}:${stderr}`
}

export function parseAfter(after: string): Position {
  const [, stdout, stderr = '0'] = /^(\d{1,15})(?::(\d{1,15}))?$/.exec(after) ?? []
  if (stdout !== undefined) return { stdout: Number(stdout), stderr: Number(stderr) }
  const fix = 'Pass the one that get_job last returned, "0" for the start, or none for the newest.'
  throw new GangwayError('INVALID_ARGUMENTS', 'after is not a place in a job’s output.', fix)
}
