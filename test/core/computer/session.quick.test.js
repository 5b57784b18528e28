import { once } from 'node:events'
import { createServer } from 'node:http2'
import { connect } from 'node:net'
import t from 'tap'
import { Session } from '#core/computer/session.js'

t.test('a cancel after the computer has sent GOAWAY does not crash the gateway', async (t) => {
  const server = createServer().listen(0, '127.0.0.1')
  t.teardown(() => server.close())
  await once(server, 'listening')
  const socket = connect(server.address().port, '127.0.0.1')
  const session = new Session('odd', {
    stdin: socket,
    stdout: socket,
    kill: () => socket.destroy(),
  })
  t.teardown(() => session.close('the test ended'))
  const control = new AbortController()
  const onEvent = () => control.abort()
  const answer = session.request('watch', {}, { signal: control.signal, onEvent })

  const [stream] = await once(server, 'stream')
  stream.session.goaway()
  await new Promise((resolve) => stream.session.ping(resolve))
  stream.respond()
  stream.end('{"event":1}\n{"result":"finished"}\n')
  t.equal(await answer, 'finished')
})
