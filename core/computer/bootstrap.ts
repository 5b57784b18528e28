import { randomUUID } from 'node:crypto'
import { EventEmitter } from 'node:events'
import { readFileSync } from 'node:fs'
import { finished } from 'node:stream/promises'
import { messageOf } from '../../protocol/errors.js'
import type { Setup } from '../../protocol/wire.js'
import { LinkError, type RemoteProcess, type StartCommand } from './transport.js'

const NO_NODE = 'GANGWAY_NO_NODE'
const STDERR_KEPT = 1000

// Both scripts keep to one line with no backslash, which any login shell passes on unharmed.
const FIND_NODE = [
  'node=$1',
  'case $node in "~/"*) node=$HOME/${node#"~/"};; esac',
  '[ -n "$node" ] || node=$(command -v node)',
  '[ -n "$node" ] || node=$("${SHELL:-sh}" -ilc "command -v node" </dev/null 2>/dev/null | tail -n 1)',
  `command -v "$node" >/dev/null || { echo "${NO_NODE}" >&2; exit 127; }`,
  // A small young generation keeps the helper small, and so quick to fork.
  'exec "$node" --max-semi-space-size=2 -e "$2"',
].join('; ')

// The helper is run from memory, so that it works on a computer whose disk is full.
const LOADER = [
  `if (parseInt(process.versions.node) < 20) { console.error("${NO_NODE}"); process.exit(1) }`,
  'const chunks = []',
  'process.stdin.on("data", function load(chunk) { chunks.push(chunk)',
  'if (chunk.indexOf(10) < 0) return',
  'process.stdin.off("data", load)',
  'const { source, setup } = JSON.parse(Buffer.concat(chunks)), helper = {}',
  'new Function("module", "require", source)(helper, require)',
  'helper.exports.start(setup) })',
].join('; ')

let source: string | undefined

/** Starts the helper, and resolves once the next byte from it is HTTP/2. */
export async function startHelper(
  start: StartCommand,
  node: string | undefined,
  settings: Omit<Setup, 'marker'>,
  signal: AbortSignal,
): Promise<RemoteProcess> {
  source ??= readFileSync(new URL('../../helper/main.program.cjs', import.meta.url), 'utf8')
  const setup: Setup = { ...settings, marker: randomUUID() }
  const argv = ['sh', '-c', FIND_NODE, 'sh', node ?? '', LOADER]
  // A failed `spawn` emits 'error' on the next tick. Only from a microtask can we listen before that.
  const helper = await Promise.resolve().then(() => start(argv, signal))
  let stderr = ''
  if (helper instanceof EventEmitter) helper.on('error', (error) => (stderr = messageOf(error)))
  helper.stderr.on('data', (chunk) => (stderr = (stderr + String(chunk)).slice(-STDERR_KEPT)))
  for (const stream of [helper.stdin, helper.stdout, helper.stderr])
    stream.on('error', () => undefined)
  helper.stdin.write(`${JSON.stringify({ source, setup })}\n`)

  if (await skipPast(helper, setup.marker, signal)) return helper
  helper.kill()
  signal.throwIfAborted()
  if (stderr.includes(NO_NODE)) {
    throw new LinkError(
      'node',
      `Node 20.19 or newer was not found ${node === undefined ? 'on PATH' : `at ${node}`}.`,
      `If it is installed, give its path as this computer’s \`node\` in the config. Otherwise get it from https://nodejs.org/en/download, since a distribution’s own may be older.`,
    )
  }
  throw new LinkError(
    'helper',
    `The helper did not start: ${stderr.trim() || 'the command ended without a word'}.`,
    'Check that the user can sign in there and run `node --version`.',
  )
}

/** Discards output up to the marker. False if the process ends, or time runs out, before that. */
function skipPast({ stdout, stderr }: RemoteProcess, marker: string, signal: AbortSignal) {
  return new Promise<boolean>((resolve) => {
    let seen = Buffer.alloc(0)
    const look = (chunk: Buffer) => {
      seen = Buffer.concat([seen.subarray(-marker.length), chunk])
      const at = seen.indexOf(marker)
      if (at < 0) return
      stdout.off('data', look).pause()
      stdout.unshift(seen.subarray(at + marker.length))
      resolve(true)
    }
    stdout.on('data', look)
    // stderr is read to its end too, because it says why the helper did not start.
    const ends = [stdout, stderr].map((stream) => finished(stream, { writable: false, signal }))
    void Promise.allSettled(ends).then(() => resolve(false))
  })
}
