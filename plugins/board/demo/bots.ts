import { once } from 'node:events'
import { mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { dirname, join } from 'node:path'
import { MINUTE_MS } from 'gangway-mcp/time-units'

interface Sample {
  name: string
  /** Absent for a Bot that has never worked. */
  work?: { minutesAgo: number; asked: string; commands: string[]; said: string }
}

const SAMPLES: Sample[] = [
  {
    name: 'Sample Ops',
    work: {
      minutesAgo: 35,
      asked: 'Keep an eye on the disk overnight.',
      commands: ['df -h /workspace', 'find /workspace/logs -mtime +30 -delete'],
      said: 'The disk was 91% full. I removed logs older than 30 days, and it is now at 41%.',
    },
  },
  {
    name: 'Sample Research',
    work: {
      minutesAgo: 190,
      asked: 'Compare the three hosting offers.',
      commands: ['python3 compare.py offers/*.csv > comparison.md'],
      said: 'The second offer is cheapest above 2 TB a month. The table is in comparison.md.',
    },
  },
  {
    name: 'Sample Inbox',
    work: {
      minutesAgo: 12,
      asked: 'Sort the new mail.',
      commands: ['./fetch-mail --since yesterday'],
      said: 'There are 14 new messages. The domain **example.com** expires on Friday. Shall I renew it for $14?',
    },
  },
  { name: 'Sample Newcomer' },
]

export const BOT_IDS = SAMPLES.map((_, index) => sampleId(index))

/** Writes invented Bots under `home`, in the files where real ones keep their logs. */
export function writeSampleTeam(home: string): void {
  const write = (path: string, records: object[]) => {
    const file = join(home, 'agent-data', path)
    mkdirSync(dirname(file), { recursive: true })
    writeFileSync(file, records.map((record) => `${JSON.stringify(record)}\n`).join(''))
  }
  for (const [index, { name, work }] of SAMPLES.entries()) {
    const id = sampleId(index)
    write(`agents/${id}/profile.json`, [
      { name, description: 'A sample from gangway demo. It is not real.' },
    ])
    if (!work) continue
    const ended = Date.now() - work.minutesAgo * MINUTE_MS
    const steps = work.commands.map((command, step) => {
      const ts = new Date(ended - (work.commands.length - step) * MINUTE_MS).toISOString()
      return {
        ts,
        agentId: id,
        eventId: `sample-${step}`,
        type: 'shell_command',
        command,
        exitCode: 0,
      }
    })
    write(`agents/${id}/audit.jsonl`, steps)
    write(`agent-transcripts/${id}/${id}.jsonl`, [
      entry('user', { type: 'text', text: work.asked }),
      entry('assistant', {
        type: 'tool_use',
        name: 'send_message',
        input: { text: { content: work.said } },
      }),
      entry('tool', {
        type: 'tool_result',
        name: 'send_message',
        result: { success: { timestamp: String(ended) } },
      }),
      { type: 'turn_ended' },
    ])
  }
}

function entry(role: string, block: object): object {
  return { role, message: { content: [block] } }
}

function sampleId(index: number): string {
  return `5a3b1e0${index}-0000-4000-8000-000000000000`
}

const REPLY =
  'status: done\n\nI have your task. I am a sample Bot with no model behind me, so this is all that I can say. A real one would do the work and report here.\n'

/** A stand-in for the Bots and their webhook routines: when rung, it answers whatever is in their inboxes. */
export async function startWorker(mailDir: string): Promise<{ url: string; close(): void }> {
  const server = createServer((_, response) => {
    try {
      for (const id of BOT_IDS) answerAll(join(mailDir, id))
      response.end('{"success":true}')
    } catch {
      response.writeHead(500).end('{"success":false}')
    }
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const address = server.address()
  const port = typeof address === 'object' ? address?.port : undefined
  return {
    url: `http://127.0.0.1:${String(port)}/`,
    close: () => server.close().closeAllConnections(),
  }
}

function answerAll(mailbox: string): void {
  for (const name of readdirSync(join(mailbox, 'inbox')).filter((each) =>
    /^[^.].*\.md$/.test(each),
  )) {
    const draft = join(mailbox, 'draft')
    writeFileSync(draft, REPLY)
    renameSync(draft, join(mailbox, 'outbox', name))
    renameSync(join(mailbox, 'inbox', name), join(mailbox, 'done', name))
  }
}
