import { renderUnicodeCompact } from 'uqr'
import { loadConfig } from '../config/config.js'
import { ask } from './control-client.js'
import { printJson, type CommonOptions } from './output.js'

export async function board(options: CommonOptions): Promise<void> {
  const link = await ask(loadConfig(options.config), 'boardLink', undefined)
  if (options.json) {
    printJson(link)
    return
  }
  console.log(`${renderUnicodeCompact(link.url, { border: 2 })}\n`)
  printBoardLink(link.url)
}

export function printBoardLink(url: string): void {
  console.log(`This link signs one browser in to the board, within 15 minutes:\n\n  ${url}\n`)
}
