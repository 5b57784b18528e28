import { CallError } from './host.js'
import { call, refusal } from './http.js'
import { uniqueName } from './sending.js'

const FOLDER = '~/gangway-attachments'
const STALL_MS = 60_000

/** Puts a file on the computer, and gives its path there. */
export async function upload(computer: string, file: File, onProgress: (part: number) => void) {
  const name = file.name.replace(/[^\p{L}\p{N}._-]+/gu, '_').slice(-60)
  const { url } = await call('request_file', {
    computer,
    path: `${FOLDER}/${uniqueName()}-${name}`,
  })

  // Of a browser's ways to send, only this one reports an upload's progress everywhere.
  const request = new XMLHttpRequest()
  let stall = setTimeout(() => request.abort(), STALL_MS)
  request.upload.onprogress = ({ loaded, total }) => {
    clearTimeout(stall)
    stall = setTimeout(() => request.abort(), STALL_MS)
    onProgress(loaded / total)
  }
  request.responseType = 'json'
  request.open('PUT', new URL(url).pathname + encodeURIComponent(name))
  await new Promise((resolve) => {
    request.onloadend = resolve
    request.send(file)
  })
  clearTimeout(stall)

  const reply = request.response as { path?: string } | null
  if (reply?.path) return reply.path
  const problem = `${file.name} did not arrive, so the message was not sent.`
  throw new CallError(reply ? refusal(reply) : { code: 'FAILED', problem, fix: 'Try again.' })
}
