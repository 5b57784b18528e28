import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { scopesWithin, type Scope } from '../auth/caller.js'
import { Html, markup } from '../html.js'
import type { Authorization } from './authorization.js'
import type { OAuthError } from './error.js'
import { destinationOf, isLoopbackRedirect } from './redirects.js'

const STYLE = readFileSync(new URL('page.css', import.meta.url), 'utf8')
const STYLE_HASH = createHash('sha256').update(STYLE).digest('base64')

export const PAGE_HEADERS = {
  // No form-action: Chrome applies it to the redirect that follows, and Allow would do nothing.
  'content-security-policy': `default-src 'none'; style-src 'sha256-${STYLE_HASH}'; base-uri 'none'; frame-ancestors 'none'`,
  'x-frame-options': 'DENY',
  'x-content-type-options': 'nosniff',
  // Under no-referrer, a browser would hide the form's own Origin too.
  'referrer-policy': 'same-origin',
  'cache-control': 'no-store',
}

const CHOICES: Record<Scope, { title: string; meaning: string }> = {
  control: {
    title: 'Full control',
    meaning: 'Run any command, change files and use the desktop, as well as all below.',
  },
  message: {
    title: 'Messaging',
    meaning: 'Read, and send tasks to your agents, who may act on them.',
  },
  read: {
    title: 'Read-only',
    meaning: 'See files, screens and what your agents are doing.',
  },
}

export interface Page {
  title: string
  body: Html
}

export function renderPage({ title, body }: Page, publicUrl: string): string {
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="robots" content="noindex">
<title>${title} · Gangway</title>
<style>${new Html(STYLE)}</style>
</head>
<body>
<main>
<header><b>Gangway</b> at ${new URL(publicUrl).host}</header>
${body}
</main>
</body>
</html>
`.source
}

export function consentPage(
  { clientName, redirectUri, scope: asked }: Authorization,
  { ticket, builtIn, provider }: { ticket: string; builtIn: boolean; provider: string },
): Page {
  const choices = scopesWithin(asked)
    .reverse()
    .map(
      (scope) => markup`
<label>
<input type="radio" name="scope" value="${scope}"${scope === asked ? ' checked' : ''}>
<b>${CHOICES[scope].title}</b>
<small>${CHOICES[scope].meaning}</small>
</label>`,
    )
  const cautions = [
    'Allow this only if you started it yourself, just now.',
    ...(builtIn ? [] : ['The app chose its own name, which nobody has checked.']),
    ...(isLoopbackRedirect(redirectUri) ? ['Any program on this device could be asking.'] : []),
  ]
  const body = markup`<h1>Let <bdi>${clientName}</bdi> use your computers?</h1>
<p>You will sign in with ${provider}, and access will go to <b>${destinationOf(redirectUri)}</b>.</p>
<p class="caution">${cautions.join(' ')}</p>
<form method="post" action="/authorize">
<input type="hidden" name="ticket" value="${ticket}">
<fieldset>
<legend>What it may do</legend>${choices}
</fieldset>
<div class="actions">
<button type="submit" name="decision" value="allow">Allow</button>
<button type="submit" name="decision" value="deny">Deny</button>
</div>
</form>
<footer>You can take this back at any time with <code>gangway token revoke</code>.</footer>`
  return { title: 'Allow access?', body }
}

export function refusedAccountPage(
  address: string,
  reason: string,
  links: { retry: string; back: string },
): Page {
  const body = markup`<h1>This account is not allowed</h1>
<p>You signed in as <b><bdi>${address}</bdi></b>. ${reason}</p>
<div class="actions">
<a href="${links.retry}">Try another account</a>
<a href="${links.back}">Back to the app</a>
</div>
<footer>No access was given. If this is your gateway, see <code>auth.google.allow</code> in its config.</footer>`
  return { title: 'Account not allowed', body }
}

export function widerGrantPage(
  { clientName, scope }: Authorization,
  wider: Scope,
  ticket: string,
): Page {
  const body = markup`<h1><bdi>${clientName}</bdi> already has more access</h1>
<p>You chose <b>${CHOICES[scope].title}</b>, but an earlier sign-in with this account gave it <b>${CHOICES[wider].title}</b>, and that still works.</p>
<form method="post" action="/authorize/finish">
<input type="hidden" name="ticket" value="${ticket}">
<div class="actions">
<button type="submit" name="earlier" value="end">End the earlier access</button>
<button type="submit" name="earlier" value="keep">Keep both</button>
</div>
</form>
<footer>Keep both if you use the app on another device with the earlier access.</footer>`
  return { title: 'Earlier access', body }
}

/** `links` are given where the request is still known. */
export function problemPage(
  { code, message }: OAuthError,
  links?: { retry: string; back: string },
): Page {
  const actions = links
    ? markup`<div class="actions">
<a href="${links.retry}">Try again</a>
<a href="${links.back}">Back to the app</a>
</div>`
    : ''
  const body = markup`<h1>Sign-in did not finish</h1>
<p>${message}</p>
${actions}
<footer>If this is your gateway, <code>gangway status</code> checks its set-up. Error: <code>${code}</code></footer>`
  return { title: 'Sign-in did not finish', body }
}
