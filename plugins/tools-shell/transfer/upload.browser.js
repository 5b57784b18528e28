// The upload page's script. pages.ts puts it in the page.
/* global document, location, XMLHttpRequest */
const find = (selector) => document.querySelector(selector)
const [form, picker, nameField, problem] = ['form', '#file', '#name', '#problem'].map(find)
const link = /^\/files\/[^/]+/.exec(location.pathname)[0]
let transfer

const expiry = find('time')
expiry.textContent = new Date(expiry.dateTime).toLocaleString([], {
  weekday: 'short',
  hour: 'numeric',
  minute: '2-digit',
})

picker.addEventListener('change', () => {
  const [file] = picker.files
  const isTooLarge = file?.size > Number(form.dataset.maxBytes)
  showProblem(isTooLarge ? 'That file is too large. Choose a smaller one.' : '')
  find('#send').disabled = !file || isTooLarge
  find('#empty').hidden = Boolean(file)
  find('#chosen').hidden = !file
  if (nameField) nameField.parentElement.hidden = !file
  if (!file) return
  if (nameField) nameField.value = file.name
  find('#chosen b').textContent = file.name
  find('#chosen small').textContent = `${formatSize(file.size)} · Choose another`
  showPreview(file)
})

form.addEventListener('submit', async (event) => {
  event.preventDefault()
  showProblem('')
  setSending(true)
  transfer = new AbortController()
  try {
    const { path } = await send(picker.files[0], transfer.signal)
    find('#done code').textContent = path
    form.hidden = true
    find('#done').hidden = false
  } catch (error) {
    if (!transfer.signal.aborted) showProblem(error.message)
  }
  setSending(false)
})

find('#cancel').addEventListener('click', () => transfer.abort())

async function send(file, signal) {
  const url = `${link}/?name=${encodeURIComponent(nameField?.value.trim() ?? '')}`
  showProgress(0, file.size)
  // A browser sends a whole body before it reads a refusal, so ask first.
  await request('GET', url, undefined, signal)
  return request('PUT', url, file, signal)
}

/** Unlike fetch, XMLHttpRequest reports an upload's progress in every browser. */
function request(method, url, file, signal) {
  const http = new XMLHttpRequest()
  let isAllSent = false
  http.open(method, url)
  http.setRequestHeader('accept', 'application/json')
  http.responseType = 'json'
  http.upload.onprogress = ({ loaded }) => showProgress(loaded, file.size)
  http.upload.onload = () => {
    isAllSent = true
    find('#cancel').disabled = true // The file may already be in place.
  }
  signal.addEventListener('abort', () => http.abort())
  return new Promise((resolve, reject) => {
    http.onloadend = () => {
      if (http.status >= 200 && http.status < 300) return resolve(http.response)
      const lost = isAllSent
        ? 'The connection was lost at the very end. Send it again to learn whether it arrived.'
        : 'The connection was lost, so nothing was saved. Try again.'
      reject(new Error(http.response?.message ?? lost))
    }
    http.send(file)
  })
}

function setSending(isSending) {
  find('#sending').hidden = find('#cancel').hidden = !isSending
  find('#send').hidden = isSending
  find('#cancel').disabled = false
  for (const input of form.querySelectorAll('input')) input.disabled = isSending
}

function showProgress(sent, size) {
  find('progress').value = size === 0 ? 0 : sent / size
  find('#sending small').textContent =
    sent < size ? `${formatSize(sent)} of ${formatSize(size)}` : 'Saving…'
}

function showProblem(text) {
  problem.textContent = text
  problem.hidden = text === ''
}

function showPreview(file) {
  const image = find('#chosen img')
  URL.revokeObjectURL(image.src)
  image.hidden = true
  image.onload = () => (image.hidden = false)
  if (file.type.startsWith('image/')) image.src = URL.createObjectURL(file)
}

function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 3)
  return `${Number((bytes / 1000 ** power).toFixed(1))} ${['B', 'kB', 'MB', 'GB'][power]}`
}
