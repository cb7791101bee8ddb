// What the page and the notebook's widget add to rendercanvas's view: two fingers, the keyboard and a hint.
/* global BaseRenderView */

const PUNCTUATION = { Comma: ',', Period: '.', Slash: '/', BracketLeft: '[', BracketRight: ']' }
const MODIFIERS = { altKey: 'Alt', ctrlKey: 'Control', metaKey: 'Meta', shiftKey: 'Shift' }
const HINT_SECONDS = 12

export const views = []

function send (view, type, event, fields) {
  const modifiers = Object.keys(MODIFIERS).filter((flag) => event[flag]).map((flag) => MODIFIERS[flag])
  view.onEvent({ type, modifiers, timestamp: performance.now() / 1000, ...fields })
}

// A key goes by its place on a US keyboard. A shortcut goes by its letter, as in other programs.
function nameOf (event) {
  if ((event.ctrlKey || event.metaKey) && /^[a-z]$/i.test(event.key)) return event.key
  return /^(?:Key|Digit)(.)$/.exec(event.code)?.[1].toLowerCase() ?? PUNCTUATION[event.code] ?? event.key
}

function isTheBrowsers (event, key) {
  if (event.ctrlKey || event.metaKey || event.altKey) return key.toLowerCase() !== 'z'
  return /^(F([2-9]|\d\d)|Tab|Browser.*|Media.*|Audio.*)$/.test(key)
}

function takeKeyboard (view) {
  const input = view._focusElement.cloneNode() // a clone has none of rendercanvas's listeners
  view._focusElement.replaceWith(input)
  view._focusElement = input
  input.inputMode = 'none' // no keyboard on a phone's screen
  const held = new Map()
  const release = (code, event) => {
    if (held.has(code)) send(view, 'key_up', event, { key: held.get(code) })
    held.delete(code)
  }
  input.onkeydown = (event) => {
    const key = nameOf(event)
    if (!isTheBrowsers(event, key)) {
      event.stopPropagation()
      if (key.length > 1 || event.ctrlKey || event.metaKey) event.preventDefault() // letters must reach oninput
    }
    if (event.repeat) return
    held.set(event.code, key)
    send(view, 'key_down', event, { key })
  }
  input.onkeyup = (event) => release(event.code, event)
  input.oninput = (event) => {
    if (event.isComposing) return
    send(view, 'char', event, { data: event.data })
    input.value = ''
  }
  input.onfocus = (event) => {
    view.wrapperElement?.classList.add('has-focus')
    send(view, 'focus_in', event)
  }
  input.onblur = (event) => {
    view.wrapperElement?.classList.remove('has-focus')
    for (const code of held.keys()) release(code, event)
  }
}

// These listeners come before rendercanvas's, which know only one pointer.
function takeFingers (view) {
  const touches = {}
  for (const kind of ['down', 'move']) {
    view.viewElement.addEventListener(`pointer${kind}`, (event) => {
      if (event.pointerType !== 'touch') return
      const place = touches[event.pointerId] = { x: event.offsetX, y: event.offsetY }
      const ntouches = Object.keys(touches).length
      if (ntouches < 2) return
      event.stopImmediatePropagation()
      send(view, `pointer_${kind}`, event, { ...place, button: 1, buttons: [1], ntouches, touches: { ...touches } })
    })
  }
  for (const kind of ['pointerup', 'pointercancel']) {
    view.viewElement.addEventListener(kind, (event) => delete touches[event.pointerId])
  }
}

function showHint (view) {
  const hint = document.createElement('div')
  hint.textContent = window.matchMedia('(pointer: coarse)').matches
    ? 'Drag to orbit. Two fingers zoom and pan.'
    : 'Drag to orbit, then scroll to zoom. Press H for help.'
  hint.style.cssText = `position: absolute; left: 10px; top: 44px; max-width: 45%; padding: 8px 14px;
    font: 15px sans-serif; color: #f0f0f0; background: #181a20e0; pointer-events: none`
  view.wrapperElement.append(hint)
  view.viewElement.addEventListener('pointerdown', () => hint.remove())
  view._focusElement.addEventListener('keydown', () => hint.remove())
  setTimeout(() => hint.remove(), 1000 * HINT_SECONDS)
}

const register = BaseRenderView.prototype._registerEvents
BaseRenderView.prototype._registerEvents = function () {
  takeFingers(this)
  register.call(this)
  takeKeyboard(this)
  showHint(this)
  // Where another tab or view sets the picture's size, keep its shape.
  Object.assign(this.viewElement.style, { objectFit: 'contain', background: '#000' })
  // Observing anew sends a resize event.
  this.sendSize = () => {
    this._resizeObserver.unobserve(this.viewElement)
    this._resizeObserver.observe(this.viewElement)
  }
  views.push(this)
}
