import { shellJoin } from '../../protocol/shell-words.js'
import { localTime } from '../times.js'

export interface CommonOptions {
  config?: string
  json?: boolean
}

/** Shows control characters instead of letting a terminal obey them. The result is still valid JSON. */
export function inert(text: string): string {
  const escape = (character: string) =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`
  return text.replace(/(?!\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, escape)
}

export function printJson(value: unknown, indent?: number): void {
  console.log(inert(JSON.stringify(value, null, indent)))
}

export function printTable(header: string[], rows: (string | number | null)[][]): void {
  const cells = [header, ...rows].map((row) =>
    row.map((cell) => inert(String(cell ?? '-').replaceAll('\n', ' '))),
  )
  const widths = header.map((_, column) =>
    cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  )
  for (const row of cells) {
    console.log(
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join('  ')
        .trimEnd(),
    )
  }
}

/** A damaged record may hold anything, and is shown as it is. */
export function shortTime(time: string | null): string | null {
  return time === null || Number.isNaN(Date.parse(time)) ? time : localTime(time)
}

export function printEndedJobs({ cancelled, pending }: { cancelled: string[]; pending: string[] }) {
  console.log(`Jobs ended: ${cancelled.join(', ') || 'none'}.`)
  if (pending.length > 0)
    console.log(`Not reached, and ended when their computers are back: ${pending.join(', ')}.`)
}

export function printNewToken(token: string, url: string): void {
  const add = `claude mcp add --transport http gangway ${shellJoin([url])}`
  console.log(`\n  ${token}\n\nIt is shown only once. To add it to Claude Code:\n`)
  console.log(`  ${add} --header "Authorization: Bearer ${token}"\n`)
}
