/** A name, and also its backups or a database's write-ahead log. */
const anyOf = (...names: string[]) => `{${names.flatMap((name) => [name, `${name}*`]).join(',')}}`

/** The usual folder, a second account's beside it such as `.claude-work`, and where a variable moves it. */
const homesOf = (name: string, moved: string) => [`**/.${name}`, `**/.${name}[-_.]*`, moved]

/**
 * By the name of the source that reads the agent's logs, if there is one. `files` are its logins, and
 * `logs` hold what it was told and what its commands printed.
 */
const AGENTS: Record<string, { homes: string[]; files: string; logs?: string }> = {
  'claude-code': {
    homes: homesOf('claude', '$CLAUDE_CONFIG_DIR'),
    files: anyOf('.credentials.json', 'sessions/*.key', 'ide/*.lock'),
    logs: '{projects/**/*.jsonl,projects/*/*/tool-results,history.jsonl,file-history,paste-cache,debug}',
  },
  codex: {
    homes: homesOf('codex', '$CODEX_HOME'),
    files: anyOf('auth.json', '.credentials.json', 'mcp_credentials.json', 'shell_snapshots'),
    logs: '{sessions,archived_sessions,history.jsonl,session_index.jsonl,log,*.sqlite*}',
  },
  gemini: {
    homes: homesOf('gemini', '$GEMINI_CLI_HOME/.gemini'),
    files: anyOf(
      'oauth_creds.json',
      'google_accounts.json',
      'gemini-credentials.json',
      'mcp-oauth-tokens.json',
      'mcp-oauth-tokens-*.json',
      'a2a-oauth-tokens.json',
      'a2a-oauth-tokens-*.json',
    ),
    logs: 'tmp/*/{chats,logs.json,tool-outputs,shell_history}',
  },
  'grok-cli': {
    homes: homesOf('grok', '$GROK_HOME'),
    files: anyOf('auth.json', 'mcp_credentials.json'),
    // The images and videos that it makes lie among these.
    logs: '{sessions/**/*.{jsonl,json,log,txt},logs}',
  },
  opencode: {
    homes: ['**/.local/share/opencode', '$XDG_DATA_HOME/opencode'],
    files: anyOf('auth.json', 'mcp-auth.json', 'account.json', 'opencode.db', 'opencode-*.db'),
    logs: '{storage,tool-output,log}',
  },
  'opencode-state': {
    homes: ['**/.local/state/opencode', '$XDG_STATE_HOME/opencode'],
    files: anyOf('service.json'),
  },
  'grok-bot': {
    homes: ['**/agent-data', '**/sand-data'],
    files: anyOf(
      'gateway.json',
      'box-secrets.json',
      'host-secrets.json',
      'webhook-keys.json',
      'teach-queue-key.json',
      'chrome-cookie-seed.json',
      'connector-secrets',
      'agents/*/store.db',
    ),
    logs: '{agent-transcripts,agents/*/audit.jsonl,search-index.db*}',
  },
}

/** The globs of a built-in agent's logins and logs, if its folder is the glob `home`. */
export function agentFiles(source: string, home: string) {
  const agent = AGENTS[source]
  if (!agent) throw new Error(`the files of "${source}" are not known.`)
  const { files, logs } = agent
  return { secretPaths: [`${home}/${files}`], logPaths: logs ? [`${home}/${logs}`] : [] }
}

const USUAL_AGENT_FILES = Object.entries(AGENTS).flatMap(([source, { homes }]) =>
  homes.map((home) => agentFiles(source, home)),
)

/** What `read_file` also refuses below `control`, or the masking of transcripts could be gone round. */
export const LOG_PATHS = USUAL_AGENT_FILES.flatMap(({ logPaths }) => logPaths)

/**
 * What `read_file` refuses on every computer. Plugins and `denyRead` add to it. A name with no wildcard
 * is followed if it is a link in home, which is why some are written `name{,*}`.
 */
export const SECRET_PATHS = [
  // SSH and GnuPG. A private key in PEM form is also refused by its content, wherever it lies.
  '**/.ssh/id_!(*.pub)',
  '/etc/ssh/ssh_host_*_key',
  '**/.gnupg',
  // Cloud, package and repository logins.
  '**/.{aws,azure,kube,oci}',
  ...['**/.config', '$XDG_CONFIG_HOME'].map(
    (folder) => `${folder}/{gcloud,gh,glab-cli,doctl,hcloud,rclone,op,git/credentials}`,
  ),
  '**/.docker/config.json',
  '**/.terraform.d/credentials*',
  '**/.cargo/credentials*',
  '**/.{netrc,npmrc,pypirc,pgpass,git-credentials,vault-token}',
  // Agents' logins, whichever plugins are loaded.
  ...USUAL_AGENT_FILES.flatMap(({ secretPaths }) => secretPaths),
  '**/.claude.json{,*}',
  '$OPENCODE_DB{,-*}',
  '~/{chrome-profile,cli-config,.sand-window-assignments.json*}',
  '/tmp/sand-*-tokens.d',
  // Browsers' cookies and the desktop's passwords: the usual folders, then a profile's files anywhere.
  '**/.config/{chromium,google-chrome,BraveSoftware,microsoft-edge,vivaldi,opera}',
  '**/snap/{chromium,firefox,brave}/common',
  '**/.mozilla',
  '**/.local/share/{keyrings,kwalletd}',
  '**/@(Default|Profile *|Network)/@(Cookies|Login Data|Login Data For Account|Web Data)?(-journal)',
  '**/@(cookies.sqlite*|key4.db)',
  // The same on macOS.
  '**/Library/{Keychains,Cookies,Safari,Containers/com.apple.Safari}',
  '**/Library/Application Support/{Google/Chrome,Chromium,BraveSoftware,Microsoft Edge,Arc,Vivaldi,com.operasoftware.Opera,Firefox}',
  // The environment of a project or a process, with editors' backups of it.
  '**/.env',
  '**/.env[-._]!(example|sample|template)',
  '**/?(#).env[~#]',
  '**/!(example|sample|template).env?(~)',
  '**/.envrc',
  '/proc/**/{environ,cmdline,mem}',
  '/proc/kcore',
  '/etc/{shadow,gshadow}*',
  // Gangway's own, in their usual places.
  '**/.config/gangway',
  '**/.local/share/gangway',
  '**/.gangway',
  '/etc/gangway',
  // The copies that a write makes, which may be of any file above.
  '**/.gangway-*.tmp',
  '**/*.gangway-unfinished-*',
]
