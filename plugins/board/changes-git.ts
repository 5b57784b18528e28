// A repository's config and attributes can name programs, and whoever works in it can write them.
// This runs git so that it starts none.
import { execFile } from 'node:child_process'
import { GangwayError, type ProgramContext } from 'gangway-mcp/program'

const MAX_OUTPUT_BYTES = 8_000_000

/** Looking also takes no lock that the agent's own git would trip over. */
const OPTIONS = ['--no-optional-locks', '-c', 'core.fsmonitor=', '-c', 'core.hooksPath=/dev/null']
const ENVIRONMENT = {
  LC_ALL: 'C',
  // A partial clone fetches what it lacks, with a program of its choice. Older gits heed only the second.
  GIT_NO_LAZY_FETCH: '1',
  GIT_ALLOW_PROTOCOL: 'none',
  // This would show `git config` other settings than the rest of git obeys.
  GIT_CONFIG: undefined,
  GIT_LITERAL_PATHSPECS: undefined,
  GANGWAY_EMPTY: '',
}

export class Repository {
  private constructor(
    readonly top: string,
    /** The names of the filters that are configured, and turned off. */
    readonly filters: string[],
    private readonly context: ProgramContext,
  ) {}

  static async around(folder: string, context: ProgramContext): Promise<Repository> {
    const found = await runGit(context, folder, ['rev-parse', '--show-toplevel'])
    const top = found.replace(/\n$/, '')
    const keys = await runGit(context, top, ['config', '-z', '--list', '--name-only'])
    const filters = keys.split('\0').flatMap((key) => /^filter\.(.*)\.\w+$/s.exec(key)?.[1] ?? [])
    if (
      Buffer.byteLength(keys) >= MAX_OUTPUT_BYTES ||
      filters.some((name) => name.includes('\uFFFD'))
    ) {
      const problem = `${top} has a git filter that cannot be turned off, so it was not read.`
      throw new GangwayError('FAILED', problem, '')
    }
    return new Repository(top, [...new Set(filters)], context)
  }

  /** The caller keeps git out of submodules, whose filters are their own, and out of diff programs. */
  git(args: string[], maxBytes?: number): Promise<string> {
    const keys = this.filters.flatMap((name) =>
      ['clean', 'smudge', 'process', 'required'].map((key) => `filter.${name}.${key}`),
    )
    // `-c` would split such a name, and git before 2.31 has nothing else.
    const emptied = keys.flatMap((key) =>
      key.includes('=') ? `--config-env=${key}=GANGWAY_EMPTY` : ['-c', `${key}=`],
    )
    return runGit(this.context, this.top, [...emptied, ...args], maxBytes)
  }
}

function runGit(
  { env, signal }: ProgramContext,
  folder: string,
  args: string[],
  maxBuffer = MAX_OUTPUT_BYTES,
): Promise<string> {
  const options = { env: { ...env, ...ENVIRONMENT }, signal, maxBuffer }
  return new Promise((resolve, reject) => {
    execFile('git', ['-C', folder, ...OPTIONS, ...args], options, (error, stdout, stderr) => {
      // A diff exits with 1 when there are differences.
      if (!error || error.code === 1 || error.code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER')
        return resolve(stdout)
      const problem =
        error.code === 'ENOENT'
          ? 'git is not installed on this computer.'
          : stderr.includes('not a git repository')
            ? `${folder} is not in a git repository.`
            : `git could not read ${folder}: ${stderr.trim()}`
      reject(new GangwayError('FAILED', problem, ''))
    })
  })
}
