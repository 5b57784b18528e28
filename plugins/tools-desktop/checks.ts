import { fixOnComputer, type Check, type Computer } from 'gangway-mcp/plugin'
import { displayName } from './choose.js'
import {
  describeRunning,
  installCommand,
  PROGRAMS,
  runningDisplays,
  withoutX11,
} from './display.js'

const PRINT_MISSING = 'for program; do command -v "$program" >/dev/null || echo "$program"; done'

/** The desktop's lines in `status`. They are optional, because a computer need not have a desktop. */
export async function checkDesktop(computer: Computer, configured?: string): Promise<Check[]> {
  const refusal = await withoutX11(computer)
  if (refusal)
    return [
      { name: 'displays', ok: false, optional: true, detail: refusal.problem, fix: refusal.fix },
    ]
  const checks = await Promise.all([checkPrograms(computer), checkDisplays(computer, configured)])
  return checks.map((check) => ({ ...check, optional: true }))
}

async function checkPrograms(computer: Computer): Promise<Check> {
  const name = 'desktop programs'
  const { stdout } = await computer.exec(['/bin/sh', '-c', PRINT_MISSING, 'sh', ...PROGRAMS])
  const missing = PROGRAMS.filter((program) => stdout.split('\n').includes(program))
  if (missing.length === 0) return { name, ok: true, detail: `Found: ${PROGRAMS.join(', ')}.` }
  const fix = fixOnComputer(installCommand(missing))
  return { name, ok: false, detail: `Missing: ${missing.join(', ')}.`, fix }
}

async function checkDisplays(computer: Computer, configured?: string): Promise<Check> {
  const name = 'displays'
  const running = await runningDisplays(computer)
  const detail = describeRunning(running)
  if (configured !== undefined && !running.includes(displayName(configured))) {
    const fix = `Start ${displayName(configured)}, or change display under tools-desktop in the config.`
    return { name, ok: false, detail: `The configured display is not running. ${detail}`, fix }
  }
  if (running.length > 0) return { name, ok: true, detail }
  return {
    name,
    ok: false,
    detail,
    fix: 'An agent’s display starts when it first uses its screen.',
  }
}
