import type { Gangway } from 'gangway-mcp/plugin'
import { UNTRUSTED } from '../arguments.js'

export const PROMPTS: Parameters<Gangway['addPrompts']>[0] = [
  {
    name: 'morning_overview',
    title: 'What happened overnight?',
    description: 'What every agent did, and whether anything needs you.',
    tool: 'overview',
    arguments: [{ name: 'since', description: 'How far back, such as 12h or 3d. Default: 12h.' }],
    text: ({ since }) =>
      `Call overview with since "${since || '12h'}". Tell me first what needs me, and what I could answer or do about each. ` +
      'Then give one line for each agent that worked, and name any computer that is away. ' +
      `Where a state is unknown or a question is guessed, say so. Change nothing. ${UNTRUSTED}`,
  },
  {
    name: 'unblock_agents',
    title: 'Unblock my agents',
    description: 'Goes through what needs you, one thing at a time.',
    tool: 'overview',
    text: () =>
      'Call overview, and take its needs one at a time, in order. For each, read enough with agent_transcript to ' +
      'explain it, show me the question and its options word for word, and wait for my decision. Never decide for me. ' +
      'Then answer a need that has a questionId with answer_pane, and any other question with send_task, with replyTo set to the need’s id. ' +
      `At the end call overview again, and tell me what is still open. ${UNTRUSTED}`,
  },
  {
    name: 'delegate_task',
    title: 'Hand an agent a task',
    description: 'Sends a task, and waits for the reply.',
    tool: 'send_task',
    arguments: [
      { name: 'agent', description: 'Its name.', required: true },
      { name: 'task', description: 'What it should do.', required: true },
    ],
    text: ({ agent = '', task = '' }) =>
      `With send_task, give the agent ${JSON.stringify(agent)} the task below, and tell me of any note in the result. ` +
      'Wait for the reply with agent_replies, its taskId and waitMs. If it asks something, ask me. ' +
      `Report the status as it is given. ${UNTRUSTED}\n\n${task}`,
  },
]
