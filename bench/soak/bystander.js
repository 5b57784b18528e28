// A well-behaved caller with a token of its own, which keeps reading a small file on each computer.
// It has its own thread, so that it times the gateway and not the soak's work of making a flood.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'
import { BareClient } from '#fixtures/bare-client.js'

/** `stop` resolves to all its reads, with `from` and `to` on the clock of `performance.now`. */
export function keepReading({ gateway, computers }) {
  const worker = new Worker(import.meta.filename, {
    workerData: {
      url: gateway.url,
      token: gateway.mint({ name: 'bystander' }).token,
      computers: Object.keys(computers),
      timeOrigin: performance.timeOrigin,
    },
  })
  const reads = once(worker, 'message').then(([all]) => all)
  return { stop: () => (worker.postMessage('stop'), reads) }
}

async function read({ url, token, computers, timeOrigin }) {
  const now = () => performance.timeOrigin + performance.now() - timeOrigin
  const reads = []
  let stopped = false
  parentPort.once('message', () => (stopped = true))
  const readers = computers.map(async (computer) => {
    const client = new BareClient({ url, token })
    for (let count = 0; !stopped; count++) {
      const from = now()
      const { code, text } = await client
        .call('read_file', { computer, path: 'id' })
        .catch((error) => ({ text: String(error) }))
      reads.push({ code, text, from, to: now() })
      // A caller that connects during a flood must be served as well as one that was there before.
      if (count % 5 === 0) client.close()
      await sleep(200)
    }
    client.close()
  })
  await Promise.all(readers)
  return reads
}

if (!isMainThread) parentPort.postMessage(await read(workerData))
