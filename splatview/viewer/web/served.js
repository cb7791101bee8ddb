// Connects the app to server.py over one WebSocket, and connects again when that is lost.

const RETRY_MILLISECONDS = 1500
const LOST = 'The connection to splatview is lost. Trying again…'
const MOVED = 'splatview was restarted, so its address has changed. Open the new address that it printed.'

let socket = null
const app = new App(document.body, (message) => {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message))
}, { embedded: false })

// Resolves when the socket has closed.
function talk () {
  return new Promise((resolve) => {
    socket = new WebSocket(location.origin.replace(/^http/, 'ws') + location.pathname)
    socket.binaryType = 'arraybuffer'
    let bytes = null // They arrive just before the message that they belong to.
    socket.onopen = () => {
      app.announce('')
      app.greet()
    }
    socket.onmessage = ({ data }) => {
      if (typeof data !== 'string') {
        bytes = data
        return
      }
      app.receive(JSON.parse(data), bytes)
      bytes = null
    }
    socket.onclose = resolve
  })
}

// Each attempt waits for the one before it, so a stalled tunnel never collects connections.
async function stayConnected () {
  for (;;) {
    await talk()
    app.announce(LOST)
    // A socket that fails does not say why, but a request for the page does.
    let response = null
    while (!response?.ok) {
      await new Promise((resolve) => setTimeout(resolve, RETRY_MILLISECONDS))
      response = await fetch(location.pathname, { method: 'HEAD' }).catch(() => null)
      if (response?.status === 403) return app.announce(MOVED)
    }
  }
}

// A file that is dropped here would replace the page, and the server could not read it anyway.
for (const type of ['dragover', 'drop']) window.addEventListener(type, (event) => event.preventDefault())
app.root.tabIndex = -1 // A click on the panel's background must leave the keys with the viewer.
app.focus()
stayConnected()
