// What the mail of 0.1.0 and 0.2.0 left unfinished. Each release's own data gets rows in that release's form.
import { createHash } from 'node:crypto'
import t from 'tap'
import { until } from '#fixtures/processes.js'
import { startWebhook } from '#fixtures/webhook.js'
import { restored, setPlugins } from './releases.js'

const REPLIES = [
  { taskId: 'counted', status: 'done', reply: 'There are "12".\nAll é.' },
  { taskId: 'asked', status: 'question', reply: 'Which logs?' },
]

/** Stores the replies, and gives the notices of them that `notify` was still trying to post. */
function addReplies({ insert, bot }) {
  const repliedAt = new Date().toISOString()
  return REPLIES.map((reply, at) => {
    const task = { ...bot, ...reply, repliedAt }
    insert('agents_tasks', { ...task, changed: 100 + at, sentAt: repliedAt, doorbell: 'none' })
    const row = { id: `waiting-${at}`, createdAt: Date.now(), dueAt: Date.now(), attempts: 3 }
    return { row, notice: { event: 'reply', ...task } }
  })
}

async function restartAndDrain(gateway) {
  await gateway.restart()
  await gateway.call('overview')
  const behind = 'SELECT 1 FROM event_cursors WHERE position < (SELECT max(id) FROM events)'
  const isDrained = ({ db }) => !db.prepare(`SELECT 1 FROM outbox UNION ${behind}`).get()
  await until(() => gateway.withStore(isDrained), 'all notices to be sent')
}

const heardBy = ({ requests }) =>
  requests
    .map(({ body }) => JSON.parse(body))
    .map(({ type, taskId, need }) => `${type} ${taskId ?? need.taskId}`)
    .sort()

const LEAVE_WAITING = {
  '0.1.0': ({ insert }, { row, notice }) =>
    insert('agents_notices', { ...row, body: JSON.stringify({ id: row.id, ...notice }) }),
  '0.2.0': ({ insert }, { row, notice }) => {
    insert('outbox', { ...row, channel: 'tools-agents/notify', payload: JSON.stringify(notice) })
    const { taskId, agentId, computer, status, repliedAt: time } = notice
    const body = JSON.stringify({ taskId, agentId, status, summary: taskId })
    insert('events', { type: 'task.replied', time, computer, tool: 'agent_replies', body })
  },
}

for (const [version, leaveWaiting] of Object.entries(LEAVE_WAITING)) {
  t.test(`replies that waited for notify in ${version} go once to each destination`, async (t) => {
    const data = await restored(t, version)
    const { gateway, bot } = data
    for (const waiting of addReplies(data)) leaveWaiting(data, waiting)
    const [replies, everything, jobs] = await Promise.all([t, t, t].map(startWebhook))
    const onlyJobs = { url: jobs.url, events: ['job.ended'] }
    setPlugins(gateway, { notices: { to: [onlyJobs] } })
    await restartAndDrain(gateway)

    const wanting = [{ url: replies.url, events: ['task.replied'] }, { url: everything.url }]
    setPlugins(gateway, { notices: { to: [onlyJobs, ...wanting] } })
    await restartAndDrain(gateway)
    await restartAndDrain(gateway)
    t.same(heardBy(replies), ['task.replied asked', 'task.replied counted'], 'they had waited on')
    t.same(heardBy(everything), ['need.opened asked', 'task.replied counted'])
    t.same(heardBy(jobs), [])
    const [{ body, headers }] = replies.requests
    t.has(JSON.parse(body), { ...bot, status: 'done', text: REPLIES[0].reply })
    t.equal(headers['idempotency-key'], 'waiting-0')
  })

  t.test(`a Bot that ${version} set up takes a task while its computer sleeps`, async (t) => {
    const { gateway } = await restored(t, version)
    await gateway.start()
    t.has(await gateway.call('send_task', { agent: 'Ops', task: 'Go.' }), { status: 'queued' })
  })
}

t.test('a destination that heard of a reply under 0.2.0 does not hear of it again', async (t) => {
  const data = await restored(t, '0.2.0')
  for (const waiting of addReplies(data)) LEAVE_WAITING['0.2.0'](data, waiting)
  const [old, added] = await Promise.all([t, t].map(startWebhook))
  const channel = createHash('sha256').update(`json ${old.url}`).digest('hex').slice(0, 16)
  data.run(
    'INSERT INTO event_cursors (subscriber, position) SELECT @subscriber, max(id) FROM events',
    { subscriber: `notices/${channel}` },
  )
  const to = [old, added].map(({ url }) => ({ url, events: ['task.replied'] }))
  setPlugins(data.gateway, { notices: { to: to } })
  await restartAndDrain(data.gateway)
  t.same([heardBy(old).length, heardBy(added).length], [0, 2])
})

t.test('a Bot’s question that a task answered under 0.2.0 stays answered', async (t) => {
  const questionsAfter = async (hours) => {
    const { gateway, run } = await restored(t, '0.2.0')
    run("UPDATE agents_tasks SET sentAt = strftime('%FT%R:%fZ', 'now', '-30 minutes')")
    const time = new Date(Date.now() - hours * 3_600_000).toISOString()
    run("UPDATE agents_statuses SET status = json_set(status, '$.question', json(@question))", {
      question: JSON.stringify({ text: 'Shall I count them?', time }),
    })
    await gateway.start()
    return (await gateway.call('overview')).needs.map(({ question }) => question)
  }
  t.same(await questionsAfter(1), [])
  t.same(await questionsAfter(0), ['Shall I count them?'], 'one asked after the task is open')
})
