import { posix } from 'node:path'
import { Readable } from 'node:stream'
import {
  defineTool,
  GangwayError,
  JobState,
  Type,
  type Computer,
  type EndedJob,
  type Gangway,
} from 'gangway-mcp/plugin'
import { DAY_MS } from 'gangway-mcp/time-units'
import { filesProgram } from '../files-client.js'
import type { Copy } from '../files.program.js'
import { IfExists, Path } from '../inputs.js'
import { deliver, findDestination, pathFor, type Copied } from './destination.js'
import { formatSize } from './size.js'
import { findSource, hashSource } from './source.js'

const WAIT_MS = 45_000
const TIME_LIMIT_MS = DAY_MS
const UNSURE =
  'The gateway or its link stopped during the copy. The file is either whole or as it was before: check, then copy again.'

export function copyFile(gangway: Gangway) {
  const jobs = gangway.addJobKind({ tool: 'copy_file', data: Type.Object({}), result: resultOf })
  return defineTool({
    name: 'copy_file',
    title: 'Copy a file',
    description:
      'Copies a file, within a computer or to another, and checks its hash. If state is running, call get_job.',
    effect: 'control',
    input: Type.Object({
      from: Path,
      to: Path,
      toComputer: Type.Optional(Type.String()),
      ifExists: IfExists,
      background: Type.Optional(Type.Boolean()),
    }),
    output: Type.Object({
      state: JobState,
      path: Type.Optional(Type.String()),
      bytes: Type.Optional(Type.Integer()),
      sha256: Type.Optional(Type.String()),
      job: Type.Optional(Type.String()),
      progress: Type.Optional(Type.String()),
      note: Type.Optional(Type.String()),
    }),
    async run({ toComputer, ifExists, background, ...input }, context) {
      const source = context.computer
      const target = toComputer ? context.computerNamed(toComputer) : source
      const [{ path: from, size }, destination] = await Promise.all([
        findSource(source, input.from),
        findDestination(target, input.to, ifExists),
      ])
      const to = await pathFor(target, destination, posix.basename(from))

      const work = async (
        progress: (line: string, fraction?: number) => void,
        signal: AbortSignal,
      ) => {
        // The context's computers stop with the call, which the job outlasts.
        const [reader, writer] = [gangway.computer(source.name), gangway.computer(target.name)]
        progress('Hashing the file')
        const options = { ifExists, ...(await hashSource(reader, from, signal)) }
        const report = (bytes: number) => {
          const fraction = Math.min(1, bytes / (size || 1))
          progress(`${Math.floor(fraction * 100)}% of ${formatSize(size)}`, fraction)
        }
        return JSON.stringify(await copy(reader, writer, { from, to, options }, report, signal))
      }
      const label = `copy ${posix.basename(from)}`
      const id = await jobs.start({ work, timeoutMs: TIME_LIMIT_MS, label, data: {} }, context)
      const reply = await jobs.wait(id, background ? 0 : WAIT_MS, context)
      return reply.state === 'done' ? { ...reply, job: undefined } : reply
    },
  })
}

async function resultOf(job: EndedJob<unknown>): Promise<Partial<Copied> & { note?: string }> {
  if (job.state !== 'done') return job.state === 'lost' ? { note: UNSURE } : {}
  const { stdout, stderr } = await job.output()
  if (job.exitCode === 0) return JSON.parse(stdout) as Copied
  if (!job.error) throw new GangwayError('FAILED', 'Nothing was copied.', stderr)
  const { code, problem, advice } = job.error
  // Other codes, such as COMPUTER_OFFLINE, would say that the job itself cannot be reached.
  if (/^(FILE|DISK|PERMISSION)_/.test(code))
    throw new GangwayError(code, `Nothing was copied. ${problem}`, advice)
  throw new GangwayError('FAILED', `Nothing was copied. ${code}: ${problem}`, advice)
}

async function copy(
  reader: Computer,
  writer: Computer,
  request: Copy,
  report: (bytes: number) => void,
  signal: AbortSignal,
): Promise<Copied> {
  if (reader.name === writer.name) {
    const options = { acts: true, timeoutMs: Infinity, signal, onEvent: report }
    return filesProgram.call(reader, 'copy', request, options)
  }
  const { stream, size } = await reader.files.readStream(request.from, { guarded: true, signal })
  async function* counted(chunks: AsyncIterable<Buffer>) {
    let bytes = 0
    for await (const chunk of chunks) {
      report((bytes += chunk.length))
      yield chunk
    }
  }
  try {
    const bytes = Readable.from(counted(stream), { objectMode: false })
    return await deliver(writer, request.to, bytes, { ...request.options, size, signal })
  } finally {
    stream.destroy()
  }
}
