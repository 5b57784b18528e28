import { readFile } from 'node:fs/promises'
import { GangwayError } from '../../protocol/errors.js'
import type { PageRequest, Position, StreamPage } from '../../protocol/jobs.js'
import type { InputOf } from '../../protocol/operations.js'
import { dropPartialEnd, fitText, jsonSize } from '../../protocol/text.js'
import { Capture, cutBoth } from '../commands/capture.js'
import { unlessMissing } from '../failures.js'
import type { RequestContext } from '../machine.js'
import { attached } from './attached.js'
import { JobFolder } from './folder.js'
import { SEGMENT_BYTES, type JobLog } from './log.js'

const NEWLINE = 0x0a

interface StreamRange {
  log: JobLog
  from: number
  size: number
  newest: boolean
  /** Nothing will be added, so an unfinished line or character is given as it is. */
  ended: boolean
}

/** One page of a job's output. Its cost does not depend on how much lies before it. */
export async function readJob(request: PageRequest, { machine }: RequestContext) {
  const { after, newest, room, wholeLines } = request
  const folder = new JobFolder(machine.gangwayHome, request.id)
  const ended = folder.ending() !== undefined
  const size = folder.size()
  if (!ended && (after.stdout > size.stdout || after.stderr > size.stderr)) {
    const problem = 'after lies beyond the end of this job’s output.'
    throw new GangwayError('INVALID_ARGUMENTS', problem, 'Pass one that came from this job.')
  }
  const range = (name: keyof Position): StreamRange => {
    const from = Math.min(after[name], size[name])
    return { log: folder[name], from, size: size[name], newest, ended }
  }
  const [out, err] = [range('stdout'), range('stderr')]
  const shown = wholeLines ? undefined : await unlessMissing(readFile(folder.screen))
  const screen = shown ? fitText(shown, room / 2, 'end').toString() : ''
  const left = room - jsonSize(screen)

  const stderr = wholeLines
    ? { text: '', skippedBytes: 0, next: err.size, more: false }
    : await readText(err, Math.max(Math.floor(left / 2), left - 6 * (out.size - out.from)))
  const stdout = wholeLines
    ? await readLines(out, room)
    : await readText(out, left - jsonSize(stderr.text))
  const more = stdout.more || stderr.more
  const next = { stdout: stdout.next, stderr: stderr.next }
  return { stdout, stderr, screen: more ? '' : screen, next, more }
}

async function readText(range: StreamRange, room: number): Promise<StreamPage> {
  const { log, from, size, newest, ended } = range
  const start = newest ? Math.max(from, size - room) : from
  const { offset, data } = await log.read(start, Math.min(room, size - start))
  const atEnd = offset + data.length >= size
  // The rest of a character never comes after the very end, or where a gap in the log begins.
  const isFinal = atEnd ? ended : data.length < room
  const whole = isFinal ? data : dropPartialEnd(data)
  const fits = offset === from && jsonSize(whole.toString()) <= room
  const kept = fits ? whole : fitText(whole, room, newest ? 'end' : 'start')
  const keptFrom = newest ? offset + whole.length - kept.length : offset
  return {
    text: kept.toString(),
    skippedBytes: keptFrom - from,
    next: keptFrom + kept.length,
    more: !newest && (!atEnd || kept.length < whole.length),
  }
}

async function readLines(range: StreamRange, room: number): Promise<StreamPage> {
  const { log, from, size, newest, ended } = range
  const start = newest ? Math.max(from, size - room) : from
  // The byte before tells whether the page begins with a whole line.
  const before = Math.max(0, start - 1)
  const { offset, data } = await log.read(before, Math.min(room + 1, size - before))
  const atEnd = offset + data.length >= size
  const first = start === 0 ? 0 : data.indexOf(NEWLINE) + 1 || data.length
  const last = atEnd && ended ? data.length : Math.max(first, data.lastIndexOf(NEWLINE) + 1)
  // A line that fills the page, or runs into a gap in the log, will never be read whole.
  const isStuck = !atEnd && offset + last <= from
  const next = isStuck ? Math.max(from + 1, offset + data.length) : Math.max(from, offset + last)
  const text = data.toString('utf8', first, last)
  return { text, skippedBytes: next - from - (last - first), next, more: !atEnd }
}

/** The output of a job that has ended, cut as a command's is. */
export async function jobOutput(request: InputOf<'jobOutput'>, { machine }: RequestContext) {
  const { id, maxOutput = SEGMENT_BYTES } = request
  const folder = new JobFolder(machine.gangwayHome, id)
  const budget = Math.min(maxOutput, SEGMENT_BYTES)
  const inMemory = attached.get(id)?.output(budget)
  if (inMemory) return inMemory
  const [out, err] = [await capture(folder.stdout, budget), await capture(folder.stderr, budget)]
  // A runner that was killed had no time to move the screen into the log.
  out.add((await unlessMissing(readFile(folder.screen))) ?? Buffer.alloc(0))
  const kept = cutBoth(out, err, budget)
  return { ...kept, omittedBytes: kept.omittedBytes + (folder.ending()?.unsavedBytes ?? 0) }
}

async function capture(log: JobLog, limit: number): Promise<Capture> {
  const size = log.size()
  const ends = new Capture(limit)
  ends.add((await log.read(0, Math.min(limit, size))).data)
  if (size <= limit) return ends
  const { offset, data } = await log.read(Math.max(limit, size - limit), limit)
  ends.total = offset
  ends.add(data)
  return ends
}
