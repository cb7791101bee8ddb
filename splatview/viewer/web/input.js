// Sends the pointer, the fingers, the wheel and the keys to the viewer, as the events that browser.py lists.

// The keys whose code is not their character on a US keyboard.
const PUNCTUATION = {
  Comma: ',', Period: '.', Slash: '/', Semicolon: ';', Quote: "'", BracketLeft: '[', BracketRight: ']', Minus: '-', Equal: '='
}
const MODIFIERS = { altKey: 'Alt', ctrlKey: 'Control', metaKey: 'Meta', shiftKey: 'Shift' }
const VIEWER_SHORTCUTS = /^[zai]$/ // With Ctrl or Cmd. All other such shortcuts are the browser's.
const BROWSER_KEYS = /^(F([2-9]|\d\d)|Tab|Browser.*|Media.*|Audio.*)$/
// rendercanvas numbers the left, right and middle button 1, 2 and 3. The DOM has two other ways.
const BUTTON_BY_INDEX = [1, 3, 2]
const BUTTON_BY_BIT = [1, 2, 3]
const WHEEL_UNITS = [1, 33, 600] // For a wheel that counts pixels, lines or pages.
const MAX_PINCH_STEP = 50 // A larger step with Ctrl comes from a mouse's wheel.

function modifiersOf (event) {
  return Object.keys(MODIFIERS).filter((flag) => event[flag]).map((flag) => MODIFIERS[flag])
}

// Returns the character that a key has on a US keyboard, or undefined for a key such as Enter.
function positionOf (code) {
  return /^(?:Key|Digit|Numpad)(.)$/.exec(code)?.[1].toLowerCase() ?? PUNCTUATION[code]
}

// Returns whether the element that has the focus needs this key for itself.
function needsKey (target, event) {
  if (target.matches('input[type=text], select')) return true
  if (target.matches('input[type=range]')) return /^(Arrow|Home|End|Page)/.test(event.key)
  return target.matches('button, input') && (event.key === ' ' || event.key === 'Enter')
}

// Only Chromium tells the whole layout. Elsewhere the viewer learns it from the keys that are pressed.
async function sendKeyboardLayout (app) {
  const layout = await navigator.keyboard?.getLayoutMap().catch(() => null)
  const known = Array.from(layout ?? []).filter(([code]) => positionOf(code))
  app.send({ type: 'layout', characters: Object.fromEntries(known.map(([code, typed]) => [positionOf(code), typed])) })
}

function listenToKeys (app) {
  const held = new Map() // For each code that is down, the name under which it was sent.
  const release = (code, event) => {
    if (held.has(code)) app.send({ type: 'key_up', key: held.get(code), modifiers: modifiersOf(event) })
    held.delete(code)
  }
  app.root.addEventListener('keydown', (event) => {
    const isInField = needsKey(event.target, event)
    if (app.formIsOpen ? event.key !== 'Escape' : isInField) {
      event.stopPropagation() // A notebook would take the key for one of its own commands.
      if (!app.formIsOpen && event.target.type === 'text' && /^(Enter|Escape)$/.test(event.key)) app.focus()
      return
    }
    const position = positionOf(event.code)
    const hasShortcutKey = event.ctrlKey || event.metaKey || event.altKey
    const isLatinLetter = /^[a-z]$/i.test(event.key)
    if (position && event.key.length === 1 && !event.altKey && (isLatinLetter || !event.shiftKey)) {
      app.send({ type: 'layout', characters: { [position]: event.key } })
    }
    const letter = isLatinLetter ? event.key.toLowerCase() : position
    const isTheBrowsers = hasShortcutKey ? event.altKey || !VIEWER_SHORTCUTS.test(letter) : BROWSER_KEYS.test(event.key)
    if (!isTheBrowsers) {
      event.stopPropagation()
      event.preventDefault()
    }
    if (event.repeat) return
    held.set(event.code, event.key === '?' ? '?' : position ?? event.key)
    app.send({ type: 'key_down', key: held.get(event.code), modifiers: modifiersOf(event) })
  })
  app.root.addEventListener('keyup', (event) => release(event.code, event))
  app.root.addEventListener('focusout', (event) => {
    for (const code of held.keys()) release(code, event)
  })
}

function listenToPointer (app, { wheelNeedsFocus }) {
  const { picture } = app
  const fingers = {}
  const placeOf = (event) => {
    const box = picture.getBoundingClientRect()
    return { x: event.clientX - box.left, y: event.clientY - box.top }
  }
  const send = (type, event, more = {}) => app.send({
    type,
    ...placeOf(event),
    button: BUTTON_BY_INDEX[event.button] ?? 0,
    buttons: BUTTON_BY_BIT.filter((_, bit) => event.buttons & (1 << bit)),
    modifiers: modifiersOf(event),
    time: event.timeStamp / 1000,
    touches: fingers,
    ...more
  })

  picture.addEventListener('pointerdown', (event) => {
    event.preventDefault()
    window.getSelection().removeAllRanges()
    app.focus()
    picture.setPointerCapture(event.pointerId)
    if (event.pointerType === 'touch') fingers[event.pointerId] = placeOf(event)
    send('pointer_down', event)
  })
  picture.addEventListener('pointermove', (event) => {
    if (event.pointerId in fingers) fingers[event.pointerId] = placeOf(event)
    // Without a button, only a tool that draws its outline at the pointer needs to know where that is.
    if (picture.hasPointerCapture(event.pointerId) || picture.style.cursor === 'crosshair') send('pointer_move', event)
  })
  for (const type of ['pointerup', 'pointercancel']) {
    picture.addEventListener(type, (event) => {
      delete fingers[event.pointerId]
      if (type === 'pointerup') send('pointer_up', event)
    })
  }
  picture.addEventListener('dblclick', (event) => send('double_click', event))
  picture.addEventListener('contextmenu', (event) => {
    event.preventDefault()
    event.stopPropagation()
  })
  picture.addEventListener('wheel', (event) => {
    if (wheelNeedsFocus && !app.root.contains(document.activeElement)) return
    event.preventDefault()
    const dy = event.deltaY * WHEEL_UNITS[event.deltaMode]
    send('wheel', event, { dy, pinch: event.ctrlKey && Math.abs(dy) < MAX_PINCH_STEP })
  }, { passive: false })
}
