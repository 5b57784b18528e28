// A toy agent for agent-plugin.js. It takes a line, works for a moment, and asks whether to keep it.
import { randomUUID } from 'node:crypto'
import { mkdirSync, openSync, writeSync } from 'node:fs'
import { homedir } from 'node:os'
import { createInterface } from 'node:readline/promises'
import { setTimeout } from 'node:timers/promises'

const folder = `${homedir()}/.scribe/sessions`
mkdirSync(folder, { recursive: true })
const file = openSync(`${folder}/${randomUUID()}.jsonl`, 'a')
const log = (event, text) =>
  writeSync(file, `${JSON.stringify({ time: new Date(), event, text })}\n`)
const terminal = createInterface({ input: process.stdin, output: process.stdout })

async function choose(question) {
  const options = ['Yes', 'No']
  let chosen = 0
  for (;;) {
    const rows = options.map((label, at) => `${at === chosen ? '❯' : ' '} ${at + 1}. ${label}`)
    console.clear()
    console.log([question, ...rows].join('\n'))
    const key = await new Promise((resolve) =>
      process.stdin.once('keypress', (_, { name }) => resolve(name)),
    )
    if (key === 'return') return options[chosen]
    chosen = key === 'down' ? 1 : 0
  }
}

for (;;) {
  const text = await terminal.question('> ')
  log('asked', text)
  console.log('Writing…')
  await setTimeout(1000)
  const reply = (await choose(`${text}\nKeep this?`)) === 'Yes' ? 'Kept.' : 'Dropped.'
  console.clear()
  console.log(reply)
  log('said', reply)
  log('done')
}
