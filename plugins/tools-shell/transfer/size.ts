import { GangwayError } from 'gangway-mcp/plugin'

export const MAX_TRANSFER_BYTES = 10_000_000_000

export function checkSize(bytes: number): void {
  if (bytes <= MAX_TRANSFER_BYTES) return
  const problem = `The file is over the ${formatSize(MAX_TRANSFER_BYTES)} that Gangway moves.`
  throw new GangwayError('TOO_LARGE', problem, 'Split it, or use rsync.')
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3)
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power] ?? ''}`
}
