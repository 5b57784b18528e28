// Reads success or failure from the CLI's events. It can exit with 0 after failing, and the reverse.
import { cutText, GangwayError, toolAdvice, Type, type Static } from 'gangway-mcp/plugin'
import { signInAdvice } from './installation.js'

/** The runner's last line. It stays on the computer with the job, hence the version. */
export const Outcome = Type.Object({
  version: Type.Literal(1),
  answer: Type.String(),
  cut: Type.Optional(Type.Object({ path: Type.Optional(Type.String()), omitted: Type.Integer() })),
  path: Type.Optional(Type.String()),
  toolProblem: Type.Optional(Type.String()),
  error: Type.Optional(Type.String()),
  stopReason: Type.Optional(Type.String()),
  strayTools: Type.Optional(Type.Array(Type.String())),
  usedTools: Type.Optional(Type.Boolean()),
  stderr: Type.Optional(Type.String()),
  busy: Type.Optional(Type.Boolean()),
})
export type Outcome = Static<typeof Outcome>

const MAX_QUOTE_CHARS = 600

const MODERATED = {
  sign: /content-moderated|violates usage guidelines|no download URL was returned/i,
  code: 'GROK_MODERATED',
  problem: "xAI's moderation blocked this request.",
  fix: () => 'Change the prompt or the input image; the same request will be blocked again.',
}

/** The first match wins, because a spent quota can also look like a rate limit or a missing plan. */
const CAUSES = [
  MODERATED,
  {
    sign: /usage limit|usage.(balance.)?exhausted|402 Payment Required/i,
    code: 'GROK_QUOTA_SPENT',
    problem: 'The Grok account has used up its quota.',
    fix: () => 'Tell the user: it needs more credit, or time for the quota to renew.',
  },
  {
    sign: /is a SuperGrok feature/i,
    code: 'GROK_NOT_ON_PLAN',
    problem: "The Grok account's plan does not include Imagine.",
    fix: () => 'Tell the user: it needs SuperGrok, or a sign-in with another account.',
  },
  {
    sign: /Not signed in|401 Unauthorized|Unauthorized \(401\)/i,
    code: 'GROK_SIGNED_OUT',
    problem: 'The Grok CLI is signed out, or xAI no longer accepts its login or key.',
    fix: signInAdvice,
  },
  {
    sign: /rate.?limit|too many requests/i,
    code: 'RATE_LIMITED',
    problem: 'xAI is limiting the rate of requests from this account.',
    fix: () => 'Wait a minute, then call again.',
  },
  {
    sign: /unknown model id/i,
    code: 'NOT_FOUND',
    problem: 'Grok has no such model.',
    fix: () => 'Leave out model to use the default.',
  },
]

/** The answer to a question. Throws the reason if there is none. */
export function answerOf(outcome: Outcome, run: { program: string; sessionId: string }): string {
  const { answer, cut, stopReason, error, strayTools, usedTools } = outcome
  if (stopReason !== 'end_turn' || error !== undefined || strayTools) {
    const { code, problem, advice = '' } = failureOf(outcome, run.program) ?? stoppedEarly(outcome)
    const partWay = `Grok had already used tools, and nothing was undone: to carry on from there, pass sessionId ${run.sessionId}.`
    throw new GangwayError(code, problem, usedTools ? [advice, partWay] : advice)
  }
  if (!cut) return answer
  const rest = cut.path
    ? `read_file has the whole answer at ${cut.path}`
    : 'they could not be saved on the computer, so ask for the rest with this sessionId'
  return `${answer}… [${cut.omitted} more characters: ${rest}]`
}

/** The path of the image or video. A saved file counts, whatever went wrong afterwards. */
export function fileOf(outcome: Outcome, what: 'image' | 'video', program: string): string {
  if (outcome.path !== undefined) return outcome.path
  throw (
    failureOf(outcome, program) ??
    new GangwayError(
      'GROK_NO_MEDIA',
      `Grok made no ${what}.${quote(outcome.answer)}`,
      'Reword the prompt as a plain description of what to show, and call again.',
    )
  )
}

function failureOf(outcome: Outcome, program: string): GangwayError | undefined {
  const { toolProblem, error, stopReason, stderr } = outcome
  if (outcome.busy) {
    const problem = 'Grok is still answering an earlier message in this conversation.'
    return new GangwayError(
      'GROK_BUSY',
      problem,
      toolAdvice(
        'get_job',
        'Wait for that job with get_job, then ask again.',
        'Wait, then ask again.',
      ),
    )
  }
  if (outcome.strayTools) {
    return new GangwayError(
      'GROK_UNCONFINED',
      `The Grok CLI offered its model tools that this call does not allow (${outcome.strayTools.join(', ')}), so it was stopped.`,
      'Its version may name its tools differently: update Gangway, or install a CLI version that docs/guides/imagine.md names.',
    )
  }
  if (stopReason === 'refusal') {
    return new GangwayError(MODERATED.code, MODERATED.problem, MODERATED.fix())
  }

  // Some errors at start-up go only to stderr. After a proper end, it holds mere notices.
  const unfinished =
    stopReason === undefined ? stderr?.trim() || 'Nothing: it ended without a word.' : undefined
  const reports = [toolProblem, error ?? unfinished].flatMap((report) => report || [])
  for (const report of reports) {
    const cause = CAUSES.find(({ sign }) => sign.test(report))
    if (cause)
      return new GangwayError(cause.code, cause.problem + quote(report), cause.fix(program))
  }
  if (reports.length === 0) return undefined
  const fix = toolAdvice(
    'status',
    'Call status, and try again if it finds nothing wrong.',
    'Try again.',
  )
  return new GangwayError('GROK_FAILED', `The Grok CLI failed.${quote(reports.join(' '))}`, fix)
}

function stoppedEarly({ stopReason, answer }: Outcome): GangwayError {
  const problem = `Grok stopped before it had answered (${stopReason}).${quote(answer)}`
  const fix =
    stopReason === 'cancelled'
      ? "It wanted a tool that is not approved: check the permission rules in the CLI's own settings."
      : 'Ask again, for less at a time.'
  return new GangwayError('GROK_FAILED', problem, fix)
}

function quote(words: string): string {
  const flat = words.replace(/\s+/g, ' ').trim()
  return flat ? ` It said: “${cutText(flat, MAX_QUOTE_CHARS)}”` : ''
}
