// Bundles the board for browsers. Each of its two pages becomes one HTML file with its script and its
// style inside, so that the board loads in one request and the chat's view needs none.
import { createHash } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { brotliCompressSync, gzipSync } from 'node:zlib'
import { build } from 'esbuild'

const SOURCE = 'plugins/board'
const OUTPUT = 'dist/plugins/board'

/** What runs in a browser, and so is bundled here in place of being compiled for Node. */
export const isBrowserSource = (path) => /^plugins\/board\/(app|worker)\//.test(path)

export async function buildBoard() {
  const [board, chat, worker] = await Promise.all([
    page('board'),
    page('chat'),
    bundle('worker/worker.ts'),
  ])
  writeFileSync(`${OUTPUT}/public/index.html`, board.html)
  writeFileSync(`${OUTPUT}/public/index.html.gz`, gzipSync(board.html, { level: 9 }))
  writeFileSync(`${OUTPUT}/public/index.html.br`, brotliCompressSync(board.html))
  writeFileSync(`${OUTPUT}/public/board-worker.js`, worker)
  writeFileSync(`${OUTPUT}/hashes.json`, JSON.stringify(board.hashes))
  writeFileSync(`${OUTPUT}/chat.html`, chat.html)
}

async function page(name) {
  const [script, style] = await Promise.all([
    bundle(`app/${name}.tsx`),
    bundle(`app/styles/${name}.css`),
  ])
  const inline = `<style>${style}</style><script type="module">${script}</script></head>`
  const html = readFileSync(`${SOURCE}/app/${name}.html`, 'utf8').replace('</head>', () => inline)
  return { html, hashes: { script: hash(script), style: hash(style) } }
}

async function bundle(entry) {
  const { outputFiles } = await build({
    entryPoints: [`${SOURCE}/${entry}`],
    bundle: true,
    minify: true,
    write: false,
    target: 'es2023',
  })
  // In an inline script, `<!--` changes where the browser thinks that the script ends.
  return outputFiles[0].text.replaceAll('<!--', '\\x3C!--')
}

function hash(text) {
  return `sha256-${createHash('sha256').update(text).digest('base64')}`
}
