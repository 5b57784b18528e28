// Agents' Markdown, drawn from its tokens and never as HTML. It can make no control, image or heading
// of the page's own kind, and a link always shows where it leads.
import { Lexer, type MarkedToken, type Token, type Tokens } from 'marked'
import type { ComponentChildren } from 'preact'
import { useMemo } from 'preact/hooks'

/** Some runs of marks take the parser quadratic time, so text past these limits is shown as it is. */
const MAX_CHARS = 20_000
const MAX_MARKS = 1000

export function Markdown({ text }: { text: string }) {
  const content = useMemo(() => {
    const plain = text.length > MAX_CHARS || text.split(/[*_[>~<]/).length > MAX_MARKS
    return plain ? <p>{text}</p> : draw(Lexer.lex(text))
  }, [text])
  return <div class="prose">{content}</div>
}

function draw(tokens: Token[]): ComponentChildren {
  return tokens.map((token) => drawToken(token as MarkedToken))
}

function drawToken(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case 'space':
      return null
    case 'paragraph':
      return <p>{draw(token.tokens)}</p>
    case 'heading':
      return <p class="heading">{draw(token.tokens)}</p>
    case 'blockquote':
      return <blockquote>{draw(token.tokens)}</blockquote>
    case 'code':
      return <pre>{token.text}</pre>
    case 'list': {
      const items = token.items.map((item) => <li>{draw(item.tokens)}</li>)
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>
    }
    case 'table':
      return drawTable(token)
    case 'hr':
      return <hr />
    case 'br':
      return <br />
    case 'strong':
      return <strong>{draw(token.tokens)}</strong>
    case 'em':
      return <em>{draw(token.tokens)}</em>
    case 'del':
      return <del>{draw(token.tokens)}</del>
    case 'codespan':
      return <code>{token.text}</code>
    case 'link':
    case 'image':
      return drawLink(token)
    case 'text':
      return token.tokens ? draw(token.tokens) : token.text
    case 'escape':
      return token.text
    default:
      return token.raw
  }
}

/** The label stays plain text. What can be tapped is the address itself. */
function drawLink({ href, text }: Tokens.Link | Tokens.Image): ComponentChildren {
  const url = URL.canParse(href) ? new URL(href) : undefined
  const followed = url && /^https?:$/.test(url.protocol) && url.origin !== location.origin
  const target = followed ? (
    <a href={url.href} target="_blank" rel="noopener noreferrer">
      {url.host + url.pathname.replace(/\/$/, '')}
    </a>
  ) : (
    href
  )
  return href.endsWith(text) ? target : [text, ' (', target, ')']
}

function drawTable({ header, rows }: Tokens.Table): ComponentChildren {
  return (
    <table>
      <thead>
        <tr>{header.map((cell) => (cell.text ? <th>{draw(cell.tokens)}</th> : <td />))}</tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {row.map((cell) => (
              <td>{draw(cell.tokens)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  )
}
