// A fault: downloads whose readers stall, while large files cross the same links both ways.
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { get } from 'node:http'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'

/** More than the buffers on the way hold, so that a reader which stalls does stop the helper. */
const FILE_BYTES = 16_000_000
const STALLED = 4
const DEADLINE_MS = 120_000

export async function stallDownloads({ gateway, computers }) {
  const content = randomBytes(FILE_BYTES)
  // The computers' own disks are too small.
  const original = join(gateway.folder, 'original')
  writeFileSync(original, content)
  const signal = AbortSignal.timeout(DEADLINE_MS)
  const open = async (url) => (await once(get(url, { signal }), 'response'))[0]

  const strain = async (computer) => {
    const copy = join(gateway.folder, `copy-${computer}`)
    const { url } = await gateway.call('share_file', { computer, path: original })
    const upload = await gateway.call('request_file', {
      computer,
      path: copy,
      ifExists: 'overwrite',
    })
    const stalled = await Promise.all(Array.from({ length: STALLED }, () => open(url)))
    try {
      const [beside, { ok }] = await Promise.all([
        open(url).then(buffer),
        fetch(upload.url, { method: 'PUT', body: content, signal }),
      ])
      const arrived = {
        'a download beside stalled ones': beside,
        'an upload beside stalled downloads': ok && readFileSync(copy),
        'a download that stalled and went on': await buffer(stalled[0]),
      }
      return Object.entries(arrived)
        .filter(([, bytes]) => !bytes || !bytes.equals(content))
        .map(([what]) => `${what} did not arrive whole (${computer})`)
    } finally {
      for (const response of stalled) response.destroy()
    }
  }
  return (await Promise.all(Object.keys(computers).map(strain))).flat()
}
