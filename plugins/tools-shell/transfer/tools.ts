import { posix } from 'node:path'
import { defineTool, isLoopback, Type } from 'gangway-mcp/plugin'
import { HOUR_MS } from 'gangway-mcp/time-units'
import { IfExists, Path } from '../inputs.js'
import type { ShareFile } from '../public.js'
import { findDestination } from './destination.js'
import { MAX_LINK_MS, type Links } from './links.js'
import { findSource } from './source.js'

const ExpiresMs = Type.Integer({ minimum: 1, maximum: MAX_LINK_MS, default: HOUR_MS })
const Note = Type.Optional(Type.String())
const ONLY_HERE = 'This link opens only on the gateway’s own machine. For a phone, set publicUrl.'

function withNote<Link extends { url: string }>(link: Link) {
  return { ...link, note: isLoopback(new URL(link.url).hostname) ? ONLY_HERE : undefined }
}

export const sharing =
  (links: Links): ShareFile =>
  async (given, context, expiresMs = HOUR_MS) => {
    const { path, size, version } = await findSource(context.computer, given)
    const link = links.create({ kind: 'download', path, size, version }, expiresMs, context)
    // Chat apps and Markdown take a closing bracket, or a quote, for the end of a link.
    const name = encodeURIComponent(posix.basename(path)).replace(/[()'!*]/g, '_')
    return { url: link.url + name, size, expiresAt: link.expiresAt }
  }

export const shareFile = (share: ShareFile) =>
  defineTool({
    name: 'share_file',
    title: 'Share a file by link',
    description:
      'Gives a link at which the user can view, play or download a file of any kind. Anyone who has the link can.',
    effect: 'control',
    input: Type.Object({ path: Path, expiresMs: ExpiresMs }),
    output: Type.Object({
      url: Type.String(),
      size: Type.Integer(),
      expiresAt: Type.String(),
      note: Note,
    }),
    run: async ({ path, expiresMs }, context) => withNote(await share(path, context, expiresMs)),
  })

export const requestFile = (links: Links) =>
  defineTool({
    name: 'request_file',
    title: 'Ask for a file by link',
    description:
      'Gives a link at which the user can upload one file, to path or into it if it is a folder.',
    effect: 'control',
    input: Type.Object({ path: Path, ifExists: IfExists, expiresMs: ExpiresMs }),
    output: Type.Object({ url: Type.String(), expiresAt: Type.String(), note: Note }),
    async run({ path, ifExists, expiresMs }, context) {
      const destination = await findDestination(context.computer, path, ifExists)
      return withNote(links.create({ kind: 'upload', ...destination }, expiresMs, context))
    },
  })
