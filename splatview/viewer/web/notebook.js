// Connects the app to notebook.py, as an anywidget. Each view of the widget has an app of its own.

export default {
  render ({ model, el }) {
    const app = new App(el, (message) => model.send(message), { embedded: true })
    const receive = (message, buffers) => app.receive(message, buffers?.[0])
    model.on('msg:custom', receive)
    app.greet()
    return () => {
      model.off('msg:custom', receive)
      app.close()
    }
  }
}
