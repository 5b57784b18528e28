import escapeHtml from 'escape-html'

/** Markup that is safe to send. */
export class Html {
  constructor(readonly source: string) {}
}

type Part = string | Html | Html[]

/** A template in which every string stays text. */
export function markup(fixed: TemplateStringsArray, ...parts: Part[]): Html {
  return new Html(String.raw({ raw: fixed }, ...parts.map(render)))
}

function render(part: Part): string {
  if (Array.isArray(part)) return part.map(render).join('')
  if (part instanceof Html) return part.source
  return escapeHtml(part)
}
