/** A client that names itself by a URL and does not register. No such URL is ever fetched. */
export interface KnownClient {
  id: string
  name: string
  redirectUris: string[]
}

const LOOPBACK = ['http://localhost/callback', 'http://127.0.0.1/callback']
const GROK = 'https://grok.com/connectors-oauth-exchange-code/'

export const BUILT_IN_CLIENTS: KnownClient[] = [
  {
    id: 'https://claude.ai/oauth/mcp-oauth-client-metadata',
    name: 'Claude',
    redirectUris: [
      'https://claude.ai/api/mcp/auth_callback',
      'https://claude.com/api/mcp/auth_callback',
    ],
  },
  {
    id: 'https://claude.ai/oauth/claude-code-client-metadata',
    name: 'Claude Code',
    redirectUris: LOOPBACK,
  },
  { id: 'https://chatgpt.com/oauth/codex/client.json', name: 'Codex', redirectUris: LOOPBACK },
  {
    id: 'https://chatgpt.com/oauth/client.json',
    name: 'ChatGPT',
    redirectUris: ['https://chatgpt.com/connector_platform_oauth_redirect'],
  },
  {
    id: 'https://vscode.dev/oauth/client-metadata.json',
    name: 'Visual Studio Code',
    redirectUris: ['http://127.0.0.1:33418/', 'https://vscode.dev/redirect'],
  },
  {
    id: 'https://cursor.com/oauth/mcp-client.json',
    name: 'Cursor or Grok Bot',
    redirectUris: [
      'cursor://anysphere.cursor-mcp/oauth/callback',
      'https://www.cursor.com/agents/mcp/oauth/callback',
      'https://www.cursor.com/bot/mcp/oauth/callback',
      GROK,
      ...LOOPBACK,
    ],
  },
  { id: 'https://grok.com/oauth/mcp-client.json', name: 'Grok', redirectUris: [GROK] },
  {
    id: 'https://zed.dev/oauth/client-metadata.json',
    name: 'Zed',
    redirectUris: ['http://127.0.0.1/callback'],
  },
  {
    id: 'https://goose-docs.ai/oauth/client-metadata.json',
    name: 'goose',
    redirectUris: ['http://127.0.0.1/oauth_callback'],
  },
]
