import { useState } from 'preact/hooks'
import { Badge, Empty, Loaded } from '../../components/display.js'
import { call } from '../../http.js'
import { useLive, useLoaded } from '../../live.js'
import type { ChangedFile, Inputs } from '../../tools.js'
import { count, revealed } from '../../words.js'

type Where = Pick<Inputs['read_changes'], 'computer' | 'folder'>

const HUNK = /^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)/

/** What is not yet committed in the agent's git folder. */
export function Changes({ where }: { where: Where }) {
  return (
    <Loaded reading={useLive('read_changes', where)}>
      {({ branch, files, total }) =>
        total === 0 ? (
          <Empty icon="check" title="No uncommitted changes" />
        ) : (
          <>
            <p class="meta">
              {count(total, 'file')} changed{branch && ` on ${branch}`}
              {total > files.length && `. These are the first ${files.length}.`}
            </p>
            {files.map((file) => (
              <FileChanges key={file.path} file={file} where={where} />
            ))}
          </>
        )
      }
    </Loaded>
  )
}

/** The first files come with their diffs. Any other is fetched when it is opened. */
function FileChanges({ file, where }: { file: ChangedFile; where: Where }) {
  const included = (file.diff ?? file.note) !== undefined
  const [open, setOpen] = useState(included)
  return (
    <details class="card file" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <code>{revealed(file.path)}</code>
        <Badge state={file.change} />
      </summary>
      {included ? <Diff {...file} /> : open && <FetchedDiff where={where} path={file.path} />}
    </details>
  )
}

/** Read once for each opening, since a watch on each of many files would keep git busy. */
function FetchedDiff({ where, path }: { where: Where; path: string }) {
  const reading = useLoaded(path, () => call('read_changes', { ...where, path }))
  return <Loaded reading={reading}>{({ files }) => files.map((each) => <Diff {...each} />)}</Loaded>
}

function Diff({ diff, note }: ChangedFile) {
  let [before, after] = [0, 0]
  const lines = diff?.split('\n').map((line) => {
    const hunk = HUNK.exec(line)
    if (hunk) {
      ;[before, after] = [Number(hunk[1]), Number(hunk[2])]
      return <div class="hunk">{hunk[3] || `Line ${Math.max(1, after)}`}</div>
    }
    const text = revealed(line.replace(/\r$/, ''))
    if (line.startsWith('\\')) return <div class="hunk">{line.slice(2)}</div>
    if (line.startsWith('-')) return <del data-line={before++}>{text}</del>
    if (line.startsWith('+')) return <ins data-line={after++}>{text}</ins>
    before++
    return <div data-line={after++}>{text}</div>
  })
  return (
    <>
      {diff && <div class="diff">{lines}</div>}
      {note && <p class="row quiet">{note}</p>}
    </>
  )
}
