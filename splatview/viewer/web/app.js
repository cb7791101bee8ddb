// The viewer in a page: a picture, with the regions of the interface round it. It knows no transport.
// browser.py lists the messages.

const REGIONS = { top: 'header', rail: 'nav', sidebar: 'aside', timeline: 'div', corner: 'div', notices: 'div', dialog: 'div' }

class App {
  // `send` takes a message for the viewer. An embedded app is one part of a page, as in a notebook.
  constructor (container, send, { embedded }) {
    this.send = send
    this.embedded = embedded
    this.gestures = Math.floor(Math.random() * 1e9) // Another tab's gestures must have other names.
    this.formIsOpen = false
    this.updates = Promise.resolve()

    this.regions = {}
    for (const [name, tag] of Object.entries(REGIONS)) this.regions[name] = element(tag, `sv-${name}`)
    const { top, rail, sidebar, timeline, corner, notices, dialog } = this.regions
    Object.assign(rail, { ariaLabel: 'Tools' })
    Object.assign(notices, { role: 'status' })
    this.picture = element('canvas', 'sv-picture')
    Object.assign(this.picture, { tabIndex: 0, role: 'application', ariaLabel: 'The scene', width: 1, height: 1 })
    this.banner = element('div', 'sv-banner')
    this.banner.role = 'alert'
    const stage = element('div', 'sv-stage', this.picture, corner, notices)
    this.frame = element('div', 'sv-frame', top, rail, stage, timeline, sidebar)
    this.root = element('div', embedded ? 'sv-root sv-embedded' : 'sv-root', this.frame, dialog, this.banner)
    this.root.dataset.lmSuppressShortcuts = true // This asks JupyterLab to leave the keys alone.
    for (const [name, color] of Object.entries(THEME.colors)) this.root.style.setProperty(`--sv-${name}`, color)
    for (const [name, size] of Object.entries(THEME.sizes)) this.root.style.setProperty(`--sv-${name}-size`, `${size}px`)
    container.append(this.root)

    listenToKeys(this)
    listenToPointer(this, { wheelNeedsFocus: embedded })
    // After a click with the pointer, the keys are the viewer's again. Space would otherwise repeat the click.
    this.frame.addEventListener('click', (event) => {
      if (event.detail && event.target.closest('button, .sv-checkbox, .sv-range')) this.focus()
    })
    this.observer = new ResizeObserver(() => {
      this.fitLayout(container.clientWidth)
      this.sendSize()
    })
    this.observer.observe(container)
    this.observer.observe(stage)
    this.sendVisibility = () => this.send({ type: 'visibility', visible: !document.hidden })
    document.addEventListener('visibilitychange', this.sendVisibility)
  }

  close () {
    this.observer.disconnect()
    document.removeEventListener('visibilitychange', this.sendVisibility)
  }

  // Introduces this page to a viewer that knows nothing of it.
  greet () {
    sendKeyboardLayout(this)
    this.sendSize()
    this.send({ type: 'hello', visible: !document.hidden })
  }

  focus () {
    this.picture.focus({ preventScroll: true })
  }

  use (id, value = null, gesture = null) {
    this.send({ type: 'widget', id, value, gesture })
  }

  newGesture () {
    return ++this.gestures
  }

  toggleSidebar () {
    this.root.classList.toggle('sv-folded')
  }

  // Shows words about the connection over everything else, or nothing if they are empty.
  announce (words) {
    setText(this.banner, words)
  }

  fitLayout (width) {
    const isNarrow = width < THEME.sizes.narrow
    if (!width || isNarrow === this.isNarrow) return
    this.isNarrow = isNarrow
    this.root.classList.toggle('sv-narrow', isNarrow)
    this.root.classList.toggle('sv-folded', isNarrow)
  }

  sendSize () {
    const { width, height } = this.picture.getBoundingClientRect()
    const ratio = window.devicePixelRatio
    if (!width || !height) return
    this.send({ type: 'size', width: Math.round(width * ratio), height: Math.round(height * ratio), ratio })
  }

  // Takes a message from the viewer, with the bytes that came with it, if any.
  receive (message, bytes) {
    if (message.type === 'download') return download(message.name, bytes)
    // Decoding takes a moment. Updates wait their turn, so that the words never run ahead of the picture.
    this.updates = this.updates
      .then(() => bytes && createImageBitmap(new Blob([bytes], { type: 'image/jpeg' })))
      .then((bitmap) => this.update(message, bitmap))
      .catch(console.error)
      .then(() => this.send({ type: 'confirm' }))
  }

  update ({ regions = {}, title, cursor, size }, bitmap) {
    if (bitmap) {
      Object.assign(this.picture, { width: bitmap.width, height: bitmap.height })
      this.picture.getContext('bitmaprenderer').transferFromImageBitmap(bitmap)
    }
    if (title && !this.embedded) document.title = title
    if (cursor) this.picture.style.cursor = cursor
    if (size) {
      this.root.style.setProperty('--sv-picture-width', `${size[0]}px`)
      this.root.style.setProperty('--sv-picture-height', `${size[1]}px`)
    }
    const hadFocus = this.root.contains(document.activeElement)
    for (const [name, region] of Object.entries(regions)) drawWidgets(this.regions[name], region.children, this)
    if (regions.dialog) this.followDialog(hadFocus)
    // The element that had the focus may have gone, or been disabled.
    const focused = document.activeElement
    if (hadFocus && (!this.root.contains(focused) || focused.disabled)) (this.dialog ?? this.picture).focus()
  }

  // While a dialog is open, nothing behind it can be reached, by pointer or by keyboard.
  followDialog (hadFocus) {
    const dialog = this.regions.dialog.querySelector('[role=dialog]')
    if (dialog === this.dialog) return
    this.dialog = dialog
    this.frame.inert = Boolean(dialog)
    const field = dialog?.querySelector('input[type=text]')
    this.formIsOpen = Boolean(field)
    if (!hadFocus && this.embedded) return
    (field ?? dialog ?? this.picture).focus({ preventScroll: true })
    field?.select()
  }
}

function download (name, bytes) {
  const link = element('a')
  Object.assign(link, { href: URL.createObjectURL(new Blob([bytes])), download: name })
  link.click()
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
