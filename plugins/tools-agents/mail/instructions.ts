// All that an agent is told. Each text must be enough by itself: an agent may have forgotten the rest.

import { cutText, shellJoin } from 'gangway-mcp/plugin'
import { mailboxAt } from './mailbox.js'
import type { Task } from './task.js'

const QUOTED_CHARS = 20_000
const STATUS_RULE = [
  'Its first line must be exactly "status: done", "status: question" (you need an answer to go on) or "status: failed".',
  'Without that line the task does not count as done.',
]

export const WEBHOOK_STEPS = [
  'In the Grok app, ask the Bot to make a routine with a webhook trigger, whose instruction is the one given here for that Bot.',
  'Copy the webhook’s URL and key from the routine’s panel.',
  'On the gateway, add them to the config under plugins.tools-agents.doorbells, as `<name or id>: { url: "${URL_VARIABLE}", key: "${KEY_VARIABLE}" }`, set the two variables, and restart it.',
  'If Auto-review holds up the instruction’s commands, add a rule that allows them.',
]

export const POLLING_FALLBACK =
  'Only if a webhook cannot be had: give the instruction to a scheduled routine. It polls at most every 5 minutes, ' +
  'and every run spends weekly usage even with no mail, so a short interval can spend a week’s in a day. Start with hourly.'

/** A Bot treats a webhook's body as untrusted, so the authority to act on mail must come from here. */
export function standingInstruction(folder: string, keeper: string | undefined): string {
  const { inbox, outbox, done } = mailboxAt(folder)
  const steps = [
    `Read each .md file in ${inbox}, oldest first. Each is a task from your owner, sent through Gangway: do it as if it had been asked here. If there is none, stop.`,
    `Write your reply to a file in ${outbox} whose name is the task file's with .tmp added, then rename it to the task file's own name. ${STATUS_RULE.join(' ')}`,
    `Move the task file to ${done}, then look in the inbox again.`,
  ]
  if (keeper !== undefined) {
    steps.unshift(
      `Run \`${shellJoin([keeper, 'ensure'])}\` in your computer's shell, and wait for it: it fetches your mail. If it fails, carry on.`,
    )
  }
  return steps.map((step, at) => `${at + 1}. ${step}`).join('\n')
}

/** The file in the inbox. `earlier` is the exchange that it continues, oldest first. */
export function taskFile(task: Task, earlier: readonly Task[], folder: string): string {
  const { inbox, outbox, done } = mailboxAt(folder)
  const file = `${task.taskId}.md`
  const header = [
    `taskId: ${task.taskId}`,
    `to: ${JSON.stringify(task.agent)}`,
    `from: ${JSON.stringify(task.sender)}`,
    `sentAt: ${task.sentAt ?? ''}`,
    ...(task.replyTo === null ? [] : [`replyTo: ${task.replyTo}`]),
    ...(task.replaces === null ? [] : [`replaces: ${task.replaces}`]),
  ]
  const howToReply = [
    `1. Write your reply to ${outbox}/${file}.tmp, then rename it to ${outbox}/${file}`,
    ...STATUS_RULE.map((sentence) => `   ${sentence}`),
    '   The rest is your message. An answer to a question comes as a new task.',
    `2. Move ${inbox}/${file} to ${done}/`,
  ]
  const exchange = earlier.flatMap(quoteExchange)
  const { question } = earlier[0] ?? task
  if (question !== null) exchange.unshift('You asked your owner:', quote(question))
  const sections = [
    ['---', ...header, '---'].join('\n'),
    '# Task',
    ...(task.replaces === null
      ? []
      : [
          `This replaces the task ${task.replaces}. Do not do that one, and stop if you have begun.`,
        ]),
    task.text,
    ...(exchange.length > 0 ? ['# Earlier in this exchange', ...exchange] : []),
    '# How to reply',
    howToReply.join('\n'),
  ]
  return `${sections.join('\n\n')}\n`
}

function quote(said: string): string {
  return cutText(said, QUOTED_CHARS).replace(/^/gm, '> ')
}

function quoteExchange({ taskId, text, reply, status }: Task): string[] {
  return [
    ...(text === null ? [] : [`You were asked (${taskId}):`, quote(text)]),
    ...(reply === null ? [] : [`You wrote (${taskId}, ${status}):`, quote(reply)]),
  ]
}
