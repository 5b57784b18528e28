import { equal, ok } from 'node:assert/strict'
import { mkdirSync } from 'node:fs'
import fc from 'fast-check'
import t from 'tap'
import { JobFolder } from '#helper/jobs/folder.js'
import { SEGMENT_BYTES } from '#helper/jobs/log.js'
import { readJob } from '#helper/jobs/pages.js'
import { scratchFolder } from '#fixtures/processes.js'

const machine = { gangwayHome: scratchFolder(t) }
const settings = { seed: 6, numRuns: 60 }
const text = fc.string({
  unit: fc.constantFrom('a', '\n', '\0', 'é', '😀'),
  maxLength: 300,
  size: 'max',
})
let count = 0

/** A job's folder, and a reader that takes all that is new in it, a page at a time. */
function follow(options) {
  const folder = new JobFolder(machine.gangwayHome, `job_${count++}`)
  mkdirSync(folder.path, { recursive: true })
  const seen = { stdout: '', stderr: '', skipped: 0 }
  let after = { stdout: 0, stderr: 0 }
  const catchUp = async () => {
    for (let more = true; more;) {
      const page = await readJob({ id: folder.id, after, newest: false, ...options }, { machine })
      ok(!page.more || page.next.stdout + page.next.stderr > after.stdout + after.stderr)
      seen.stdout += page.stdout.text
      seen.stderr += page.stderr.text
      seen.skipped += page.stdout.skippedBytes
      after = page.next
      more = page.more
    }
    return seen
  }
  return { folder, catchUp }
}

for (const wholeLines of [false, true]) {
  const what = wholeLines ? 'lines' : 'text'
  t.test(`following ${what} as it is written loses and repeats nothing`, async (t) => {
    const property = fc.asyncProperty(
      text,
      fc.integer({ min: 5, max: 200 }),
      async (whole, step) => {
        const { folder, catchUp } = follow({ wholeLines, room: wholeLines ? 400 : 100 })
        const bytes = Buffer.from(whole)
        for (let at = 0; at < bytes.length; at += step) {
          for (const log of [folder.stdout, folder.stderr])
            log.append(bytes.subarray(at, at + step))
          const { stdout } = await catchUp()
          ok(!wholeLines || stdout === '' || stdout.endsWith('\n'))
        }
        folder.end({ state: 'done', durationMs: 0 })
        const seen = await catchUp()
        equal(seen.stdout, whole)
        equal(seen.stderr, wholeLines ? '' : whole)
      },
    )
    await t.resolves(fc.assert(property, settings))
  })

  for (const line of ['😀😀\n', 'abcdefg\n']) {
    t.test(`a reader of ${what} gets past the gap in a log of ${line.trim()}`, async (t) => {
      const { folder, catchUp } = follow({ wholeLines, room: 300_000 })
      const bytes = Buffer.from(`${line.repeat(SEGMENT_BYTES / 2 + 9)}last\n`)
      folder.stdout.append(bytes)
      const { stdout, skipped } = await catchUp()
      t.ok(stdout.startsWith(line) && stdout.endsWith(`${line}last\n`))
      t.ok(skipped >= SEGMENT_BYTES)
      t.ok(
        Math.abs(Buffer.byteLength(stdout) + skipped - bytes.length) < 12,
        'but for a torn character',
      )
    })
  }
}

t.test('a line that is longer than a page is skipped whole', async (t) => {
  const { folder, catchUp } = follow({ wholeLines: true, room: 100 })
  folder.stdout.append(Buffer.from(`one\n${'x'.repeat(999)}\ntwo\n`))
  t.has(await catchUp(), { stdout: 'one\ntwo\n', skipped: 1000 })
})

t.test('output that cannot be saved is counted', async (t) => {
  const { stdout } = new JobFolder(machine.gangwayHome, 'job_with_no_folder')
  stdout.append(Buffer.from('lost'))
  t.equal(stdout.unsavedBytes(), 4)
})
