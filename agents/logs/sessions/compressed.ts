// Some agents compress their old logs, and a compressed log cannot be read backwards in place.

import { basename } from 'node:path/posix'
import { escapeGlob, fixOnComputer, GangwayError, type Computer } from 'gangway-mcp/plugin'
import { oneLine } from '../cuts.js'
import { GUARDED } from './format.js'

const NOT_INSTALLED = 127

const PRINT_HEADS = `
bytes=$1; shift
for log; do zstd -dcq -- "$log" 2>/dev/null | head -c "$bytes" | tr -d '\\000'; printf '\\000'; done`

// A copy is kept for paging through, and goes at the first unpacking after an hour unused.
const UNPACK = `
log=$1 copy=$2 folder=$(dirname "$2")
umask 077 && mkdir -p "$folder" || exit
[ "$copy" -nt "$log" ] && exec touch "$copy"
find "$folder" -type f -mmin +60 -delete
zstd -dcq -- "$log" >"$copy.$$" && exec mv "$copy.$$" "$copy"
status=$?; rm -f "$copy.$$"; exit $status`

export function isCompressed(log: string): boolean {
  return log.endsWith('.zst')
}

/**
 * The compressed forms of the logs that match. zstd will read them, not the guarded helper, so the guard is
 * asked here, and a link is not followed. Only those of the type `file` may be read.
 */
export function findCompressed(computer: Computer, globs: string[]) {
  const compressed = globs.map((glob) => `${glob}.zst`)
  return computer.files.scan(compressed, { ...GUARDED, followLink: false, headBytes: 1 })
}

/** Globs of those logs that can be read in place. */
export function plainGlobs(logs: string[]): string[] {
  return logs.filter((log) => !isCompressed(log)).map(escapeGlob)
}

/** The start of each log, by path. That of a compressed one is empty where zstd is missing. */
export async function readHeads(computer: Computer, logs: string[], headBytes: number) {
  const [plain, unpacked] = await Promise.all([
    computer.files.scan(plainGlobs(logs), { ...GUARDED, headBytes }),
    compressedHeads(computer, logs.filter(isCompressed), headBytes),
  ])
  return new Map([...plain.map(({ path, head }) => [path, head] as const), ...unpacked])
}

async function compressedHeads(computer: Computer, logs: string[], bytes: number) {
  if (logs.length === 0) return []
  const argv = ['sh', '-c', PRINT_HEADS, 'sh', String(bytes), ...logs]
  const { stdout, omittedBytes } = await computer.exec(argv, { maxOutput: 32 * 1024 * 1024 })
  // With some of the output left out, heads would be given to the wrong logs.
  const heads = omittedBytes > 0 ? [] : stdout.split('\0')
  return logs.map((log, index) => [log, heads[index]] as const)
}

/** Unpacks a log into Gangway's own folder, and gives the copy's path. */
export async function unpack(computer: Computer, log: string): Promise<string> {
  const { gangwayHome } = await computer.facts()
  const copy = `${gangwayHome}/unpacked-logs/${basename(log, '.zst')}`
  const { exitCode, stderr } = await computer.exec(['sh', '-c', UNPACK, 'sh', log, copy])
  if (exitCode === 0) return copy
  if (exitCode === NOT_INSTALLED) {
    const problem = 'This session’s log is compressed, and zstd is not installed on the computer.'
    throw new GangwayError(
      'PROGRAM_MISSING',
      problem,
      fixOnComputer('sudo apt-get install -y zstd'),
    )
  }
  const problem = `${log} could not be unpacked: ${oneLine(stderr) || 'it took too long'}.`
  throw new GangwayError('FAILED', problem, 'Check the file, and the space on the disk.')
}
