import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { posix } from 'node:path'
import type { FastifyReply } from 'fastify'
import { Html, markup, type GangwayError } from 'gangway-mcp/plugin'
import type { Link, UploadTerms } from './links.js'
import { formatSize, MAX_TRANSFER_BYTES } from './size.js'

const STYLE = readFileSync(new URL('./page.css', import.meta.url), 'utf8')
const SCRIPT = readFileSync(new URL('./upload.browser.js', import.meta.url), 'utf8')
const sourceOf = (text: string) => `'sha256-${createHash('sha256').update(text).digest('base64')}'`
const POLICY = [
  "default-src 'none'",
  `style-src ${sourceOf(STYLE)}`,
  `script-src ${sourceOf(SCRIPT)}`,
  'img-src blob: data:',
  "connect-src 'self'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ')

const ICONS = {
  upload: 'M12 16V4m0 0L7 9m5-5 5 5M4 15v3a2 2 0 0 0 2 2h12a2 2 0 0 0 2-2v-3',
  file: 'M14 3H7a2 2 0 0 0-2 2v14a2 2 0 0 0 2 2h10a2 2 0 0 0 2-2V8zm0 0v5h5',
  done: 'm5 12.5 4.5 4.5L19 7.5',
  asleep: 'M20 14.5A8.5 8.5 0 1 1 9.5 4a7 7 0 0 0 10.5 10.5z',
  clock: 'M12 7v5l3 2m6-2a9 9 0 1 1-18 0 9 9 0 0 1 18 0z',
  problem: 'M12 7.5V13m0 3.5v.01M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0z',
}
type Icon = keyof typeof ICONS

const REFUSALS: Record<string, [status: number, title: string, icon?: Icon] | undefined> = {
  INVALID_ARGUMENTS: [400, 'That cannot be done'],
  CANCELLED: [408, 'The transfer stopped'],
  FORBIDDEN: [403, 'This is not allowed'],
  PERMISSION_DENIED: [403, 'This is not allowed'],
  NOT_FOUND: [404, 'Nothing is here'],
  FILE_EXISTS: [409, 'That name is taken'],
  FILE_CHANGED: [409, 'The file has changed'],
  LINK_EXPIRED: [410, 'This link no longer works', 'clock'],
  TOO_LARGE: [413, 'The file is too large'],
  RATE_LIMITED: [429, 'Too busy', 'clock'],
  INTERNAL: [500, 'Something went wrong'],
  COMPUTER_OFFLINE: [503, 'The computer is asleep or offline', 'asleep'],
  PAUSED: [503, 'The gateway is paused', 'clock'],
  DISK_FULL: [507, 'The computer’s disk is full'],
}

/** A page for a browser, and JSON for anything else. */
export function sendRefusal(reply: FastifyReply, error: GangwayError): void {
  const { code } = error
  const [status, title, icon = 'problem'] = REFUSALS[code] ?? [502, 'Something went wrong']
  const isAway = code === 'COMPUTER_OFFLINE'
  // The usual advice is for the owner's assistant, and describes the network.
  const message = isAway
    ? 'The computer is asleep or offline. Try again once it is back.'
    : error.message
  void reply.code(status).headers(isAway ? { 'retry-after': '30' } : {})
  if (!reply.request.headers.accept?.includes('text/html'))
    return void reply.send({ code, message })
  const body = isAway
    ? markup`<p>The link will work again once it is back, until the link expires.</p><a class="button" href="">Try again</a>`
    : markup`<p>${message}</p>`
  sendPage(
    reply,
    title,
    markup`<section class="notice">${iconOf(icon)}<h1>${title}</h1>${body}</section>`,
  )
}

export function sendUploadPage(reply: FastifyReply, link: Link, terms: UploadTerms): void {
  const title = `Send a file to “${link.computer}”`
  const place = markup`${terms.isFolder ? 'It goes into' : 'It is saved as'} <b>${posix.basename(terms.path) || '/'}</b>`
  const replaces = terms.ifExists === 'overwrite' ? ', and replaces any file of the same name' : ''
  const expiry = new Date(link.expiresAt).toISOString()
  sendPage(
    reply,
    title,
    markup`<form data-max-bytes="${String(MAX_TRANSFER_BYTES)}">
      <h1>${title}</h1>
      <p>${place}${replaces}.</p>
      <label class="picker">
        <input type="file" id="file">
        <span id="empty">${iconOf('upload')}<b>Choose a photo or file</b><small>Up to ${formatSize(MAX_TRANSFER_BYTES)}</small></span>
        <span id="chosen" hidden>${iconOf('file')}<img alt="" hidden><b></b><small></small></span>
      </label>
      ${terms.isFolder ? markup`<label class="field" hidden>Save as<input id="name" required autocapitalize="off" spellcheck="false"></label>` : ''}
      <div id="sending" hidden><progress aria-label="Sent so far" value="0"></progress><small></small></div>
      <p id="problem" role="alert" hidden></p>
      <button id="send" class="button" disabled>Send</button>
      <button id="cancel" class="button quiet" type="button" hidden>Cancel</button>
      <footer>This link takes one file, until <time datetime="${expiry}">${expiry}</time>.</footer>
    </form>
    <section id="done" class="notice" role="status" hidden>
      ${iconOf('done')}<h1>Sent to “${link.computer}”</h1><p><code></code></p><p>You can close this page.</p>
    </section>
    <script type="module">${new Html(SCRIPT)}</script>`,
  )
}

function sendPage(reply: FastifyReply, title: string, body: Html): void {
  void reply
    .type('text/html; charset=utf-8')
    .header('content-security-policy', POLICY)
    .send(
      markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${title} · Gangway</title>
<style>${new Html(STYLE)}</style>
<header>Gangway</header>
<main>${body}</main>
</html>`.source,
    )
}

const iconOf = (icon: Icon) =>
  markup`<svg viewBox="-10 -10 44 44" aria-hidden="true"><path d="${ICONS[icon]}"/></svg>`
