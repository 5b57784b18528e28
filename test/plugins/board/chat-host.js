// Runs in the browser: a chat that shows one MCP App, through the official bridge and in its sandbox.
/* global document, window */
import { AppBridge, PostMessageTransport } from '@modelcontextprotocol/ext-apps/app-bridge'

const POLICY = "default-src 'none';script-src 'unsafe-inline';style-src 'unsafe-inline'"

window.opened = []
window.showView = async ({ html, result, hostContext }) => {
  const frame = Object.assign(document.createElement('iframe'), { sandbox: 'allow-scripts' })
  frame.style = 'width: 100%; height: 100px; border: 0'
  document.body.replaceChildren(frame)
  const abilities = { serverTools: {}, openLinks: {} }
  const bridge = new AppBridge(null, { name: 'chat', version: '1' }, abilities, { hostContext })
  bridge.oncalltool = (params) => window.callTool(params)
  bridge.onopenlink = async ({ url }) => window.opened.push(url) && {}
  bridge.onrequestdisplaymode = async ({ mode }) => ({ mode })
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`)
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: {} })
    await bridge.sendToolResult(result)
  }
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow))
  frame.srcdoc = html.replace(
    '<head>',
    `<head><meta http-equiv="Content-Security-Policy" content="${POLICY}">`,
  )
  window.bridge = bridge
}
