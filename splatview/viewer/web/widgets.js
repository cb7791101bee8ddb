// Draws the widgets of viewer/widgets.py as HTML. browser.py joins the scripts of this folder into one module,
// after a constant THEME.
//
// Each kind of widget has a function in KINDS. It makes the element once, and returns it with a function that
// updates it, so that a field keeps its focus while descriptions arrive. Text only ever enters the page as
// textContent or as an attribute's value, so a file's name can never become markup.

const SVG = 'http://www.w3.org/2000/svg'
const AXIS_COLORS = ['axis-x', 'axis-y', 'axis-z']
const MAX_CLICK_WANDER = 4 // A press on a number that moves further is a drag.
const SLIDER_POSITIONS = 1000 // Of a logarithmic slider.

function element (tag, className = '', ...children) {
  const made = document.createElement(tag)
  if (className) made.className = className
  made.append(...children)
  return made
}

function svgElement (tag, attributes) {
  const made = document.createElementNS(SVG, tag)
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value)
  return made
}

function icon (name) {
  const svg = svgElement('svg', { viewBox: '0 0 24 24', class: 'sv-icon', 'aria-hidden': true })
  svg.append(...THEME.icons[name].map((stroke) => svgElement('polyline', { points: stroke.join(' ') })))
  return svg
}

function iconButton (name, label, press) {
  const button = element('button', 'sv-button sv-icon-only', icon(name))
  Object.assign(button, { type: 'button', title: label, ariaLabel: label, onclick: press })
  return button
}

// Setting equal text again would drop the user's selection of it.
function setText (node, text) {
  if (node.textContent !== text) node.textContent = text
}

function formatNumber (value) {
  return Number.isInteger(value) && Math.abs(value) < 1e9 ? String(value) : String(Number(value.toPrecision(4)))
}

function clamp (value, low, high) {
  return Math.min(Math.max(value, low), high)
}

// Makes a container's elements match a list of widgets.
function drawWidgets (container, widgets, app) {
  const previous = container.views ?? new Map()
  const views = new Map()
  widgets.forEach((widget, index) => {
    const key = `${widget.kind} ${widget.id || widget.children[0]?.id || index}`
    views.set(key, previous.get(key) ?? KINDS[widget.kind](widget, app))
  })
  for (const [key, view] of previous) if (!views.has(key)) view.element.remove()
  Array.from(views.values()).forEach((view, index) => {
    const widget = widgets[index]
    if (widget.id) view.element.dataset.id = widget.id
    if (widget.tooltip) view.element.title = widget.tooltip
    view.update(widget)
    if (container.children[index] !== view.element) container.insertBefore(view.element, container.children[index])
  })
  container.views = views
}

// Puts controls in a row after their label.
function labelled (controls, updateControls) {
  const label = element('span', 'sv-label')
  const row = element('div', 'sv-labelled', label, element('div', 'sv-controls', ...controls))
  const update = (widget) => {
    setText(label, widget.label)
    for (const control of controls) {
      control.disabled = Boolean(widget.disabled)
      control.ariaLabel = widget.label
    }
    updateControls(widget)
  }
  return { element: row, update }
}

// A number to type in, or to drag sideways with a mouse. `change` takes the number and the drag's name.
function numberField (app, change) {
  const input = element('input', 'sv-number')
  Object.assign(input, { type: 'text', autocomplete: 'off', spellcheck: false })
  let [value, step, isEdited, drag] = [0, 1, false, null]
  const show = () => {
    const text = formatNumber(value)
    if (input.value === text) return
    const wasSelected = input.selectionEnd - input.selectionStart === input.value.length
    input.value = text
    if (wasSelected && document.activeElement === input) input.select()
  }
  const commit = () => {
    const typed = Number(input.value.trim().replace(',', '.') || NaN)
    if (isEdited && Number.isFinite(typed)) change(value = typed, null)
    isEdited = false
    show()
  }
  input.oninput = () => { isEdited = true }
  input.onblur = commit
  input.onkeydown = (event) => {
    if (event.key === 'Escape') isEdited = false
    if (event.key === 'Enter' || event.key === 'Escape') commit()
    if (event.key === 'ArrowUp' || event.key === 'ArrowDown') {
      event.preventDefault()
      isEdited = false
      change(value += (event.key === 'ArrowUp' ? step : -step) * (event.shiftKey ? 10 : 1), null)
    }
  }
  input.onpointerdown = (event) => {
    if (event.pointerType !== 'mouse' || event.button || document.activeElement === input) return
    event.preventDefault()
    input.setPointerCapture(event.pointerId)
    drag = { x: event.clientX, start: value, step, name: app.newGesture(), hasMoved: false }
  }
  input.onpointermove = (event) => {
    if (!drag) return
    drag.hasMoved ||= Math.abs(event.clientX - drag.x) > MAX_CLICK_WANDER
    if (drag.hasMoved) change(drag.start + (event.clientX - drag.x) * drag.step, drag.name)
  }
  input.onpointerup = () => {
    if (drag && !drag.hasMoved) input.focus()
    drag = null
  }
  input.onfocus = input.ondblclick = () => input.select()
  input.set = (newValue, newStep) => {
    [value, step] = [newValue, newStep]
    if (!isEdited) show()
  }
  return input
}

// The slider of a `slider` or a `track`.
function rangeInput (id, app) {
  const input = element('input', 'sv-range')
  input.type = 'range'
  let [widget, gesture, isHeld] = [null, null, false]
  const fill = () => {
    input.style.setProperty('--filled', `${100 * (input.value - input.min) / (input.max - input.min)}%`)
  }
  input.onpointerdown = () => { [gesture, isHeld] = [app.newGesture(), true] }
  input.onpointerup = input.onpointercancel = () => { [gesture, isHeld] = [null, false] }
  input.oninput = () => {
    const position = input.valueAsNumber
    const { logarithmic, min, max } = widget
    app.use(id, logarithmic ? min * (max / min) ** (position / SLIDER_POSITIONS) : position, gesture)
    fill()
  }
  input.set = (newWidget) => {
    const { logarithmic, min, max, step, value } = widget = newWidget
    Object.assign(input, logarithmic ? { min: 0, max: SLIDER_POSITIONS, step: 1 } : { min, max, step })
    if (!isHeld) input.value = logarithmic ? SLIDER_POSITIONS * Math.log(value / min) / Math.log(max / min) : value
    fill()
  }
  return input
}

const KINDS = {
  row (_, app) {
    const [label, controls] = [element('span', 'sv-label'), element('div', 'sv-controls')]
    const row = element('div', 'sv-labelled', label, controls)
    const update = (widget) => {
      setText(label, widget.label)
      label.hidden = !widget.label
      controls.classList.toggle('sv-joined', widget.joined)
      drawWidgets(controls, widget.children, app)
    }
    return { element: row, update }
  },

  section ({ id, label }, app) {
    const heading = element('button', 'sv-heading', element('span', '', label), icon('next'))
    Object.assign(heading, { type: 'button', onclick: () => app.use(id) })
    const body = element('div', 'sv-column')
    const update = (widget) => {
      heading.ariaExpanded = widget.open
      drawWidgets(body, widget.children, app)
    }
    return { element: element('section', 'sv-section', heading, body), update }
  },

  dialog ({ id, label, wide }, app) {
    const body = element('div', 'sv-column')
    const close = iconButton('close', 'Close', () => app.use(id))
    const header = element('header', '', element('h2', '', label), close)
    const box = element('div', wide ? 'sv-box sv-wide' : 'sv-box', header, body)
    Object.assign(box, { role: 'dialog', ariaModal: true, ariaLabel: label, tabIndex: -1 })
    const backdrop = element('div', 'sv-backdrop', box)
    // A press that began inside the box, to select text, may end outside it.
    let beganOutside = false
    backdrop.onpointerdown = (event) => { beganOutside = event.target === backdrop }
    backdrop.onclick = (event) => beganOutside && event.target === backdrop && app.use(id)
    return { element: backdrop, update: (widget) => drawWidgets(body, widget.children, app) }
  },

  separator: () => ({ element: element('div', 'sv-separator'), update () {} }),

  spacer: () => ({ element: element('div', 'sv-spacer'), update () {} }),

  text () {
    const node = element('div')
    const update = (widget) => {
      node.className = `sv-text sv-${widget.style}${widget.shrinks ? ' sv-shrinks' : ''}`
      setText(node, (window.matchMedia('(pointer: coarse)').matches && widget.touch) || widget.text)
    }
    return { element: node, update }
  },

  code ({ id }, app) {
    const code = element('code')
    const copy = iconButton('copy', 'Copy', () => {
      window.getSelection().selectAllChildren(code)
      // The clipboard's own interface is missing from a notebook that is served without HTTPS.
      if (navigator.clipboard) navigator.clipboard.writeText(code.textContent)
      else document.execCommand('copy')
    })
    const box = element('div', 'sv-code', code, copy, iconButton('close', 'Dismiss', () => app.use(id)))
    // Each word is an element, so that no line breaks at an option's hyphens.
    const update = ({ text }) => {
      if (code.textContent === text) return
      code.replaceChildren(...text.split(/( )/).map((part) => part === ' ' ? part : element('span', '', part)))
    }
    return { element: box, update }
  },

  table () {
    const list = element('dl', 'sv-table')
    const update = ({ rows }) => {
      const cells = rows.flat()
      if (cells.length !== list.children.length) {
        list.replaceChildren(...cells.map((_, index) => element(index % 2 ? 'dd' : 'dt')))
      }
      cells.forEach((text, index) => setText(list.children[index], text))
    }
    return { element: list, update }
  },

  button ({ id }, app, press = () => app.use(id)) {
    const button = element('button')
    Object.assign(button, { type: 'button', onclick: press })
    let content = ''
    const update = (widget) => {
      button.className = `sv-button sv-${widget.style ?? 'plain'}${widget.icon_only ? ' sv-icon-only' : ''}`
      button.disabled = Boolean(widget.disabled)
      button.ariaLabel = widget.label
      button.ariaPressed = widget.active ?? null
      const newContent = JSON.stringify([widget.icon, widget.label, widget.detail])
      if (content === newContent) return
      content = newContent
      button.replaceChildren()
      if (widget.icon) button.append(icon(widget.icon))
      if (!widget.icon_only) button.append(element('span', 'sv-caption', widget.label))
      if (widget.detail) button.append(element('span', 'sv-muted', widget.detail))
    }
    return { element: button, update }
  },

  sidebar_button: (widget, app) => KINDS.button(widget, app, () => app.toggleSidebar()),

  checkbox ({ id }, app) {
    const [input, caption] = [element('input'), element('span')]
    Object.assign(input, { type: 'checkbox', onchange: () => app.use(id, input.checked) })
    const update = (widget) => {
      Object.assign(input, { checked: widget.value, disabled: Boolean(widget.disabled) })
      setText(caption, widget.label)
    }
    return { element: element('label', 'sv-checkbox', input, caption), update }
  },

  dropdown ({ id }, app) {
    const select = element('select')
    select.onchange = () => app.use(id, select.selectedIndex)
    let shown = ''
    return labelled([select], ({ options, value }) => {
      const state = JSON.stringify([options, value])
      if (shown === state && document.activeElement === select) return // Its list may be open.
      if (shown !== state) select.replaceChildren(...options.map((option) => element('option', '', option)))
      select.selectedIndex = value
      shown = state
    })
  },

  text_field ({ id, submit }, app) {
    const input = element('input')
    Object.assign(input, { type: 'text', autocomplete: 'off', spellcheck: false })
    input.oninput = () => app.use(id, input.value)
    input.onkeydown = (event) => {
      if (event.key === 'Enter' && submit && !event.isComposing) app.use(submit)
    }
    return labelled([input], ({ value }) => {
      if (document.activeElement !== input && input.value !== value) input.value = value
    })
  },

  slider ({ id }, app) {
    const range = rangeInput(id, app)
    const field = numberField(app, (value, gesture) => app.use(id, value, gesture))
    return labelled([range, field], (widget) => {
      range.set(widget)
      field.set(widget.value, widget.step)
    })
  },

  track ({ id, label }, app) {
    const [range, ticks] = [rangeInput(id, app), element('div', 'sv-ticks')]
    range.ariaLabel = label
    const update = (widget) => {
      range.set(widget)
      const moments = widget.ticks ?? []
      if (moments.length !== ticks.children.length) ticks.replaceChildren(...moments.map(() => element('i')))
      moments.forEach((moment, index) => { ticks.children[index].style.left = `${100 * moment / widget.max}%` })
    }
    return { element: element('div', 'sv-track', range, ticks), update }
  },

  numbers ({ id, value, axes }, app) {
    const fields = value.map((_, index) => numberField(app, (number, gesture) => app.use(id, [index, number], gesture)))
    if (axes) fields.forEach((field, index) => field.style.setProperty('--axis', `var(--sv-${AXIS_COLORS[index]})`))
    return labelled(fields, (widget) => fields.forEach((field, index) => {
      field.set(widget.value[index], widget.step)
      if (fields.length > 1) field.ariaLabel = `${widget.label} ${axes ? 'XYZ'[index] : index + 1}`
    }))
  },

  color ({ id }, app) {
    const input = element('input')
    input.type = 'color'
    let gesture = app.newGesture()
    const channelAt = (start) => parseInt(input.value.slice(start, start + 2), 16) / 255
    input.oninput = () => app.use(id, [1, 3, 5].map(channelAt), gesture)
    input.onchange = () => { gesture = app.newGesture() }
    return labelled([input], ({ value }) => {
      input.value = '#' + value.map((channel) => Math.round(255 * channel).toString(16).padStart(2, '0')).join('')
    })
  },

  histogram ({ id }, app) {
    const [bars, chosen] = [element('div', 'sv-bars'), element('div', 'sv-chosen')]
    const box = element('div', 'sv-histogram', bars, chosen)
    box.role = 'img'
    let start = null
    const fractionAt = (event) => clamp((event.clientX - box.getBoundingClientRect().left) / box.clientWidth, 0, 1)
    const showRange = (range) => {
      chosen.hidden = !range
      if (!range) return
      chosen.style.left = `${100 * Math.min(...range)}%`
      chosen.style.width = `${100 * Math.abs(range[1] - range[0])}%`
    }
    box.onpointerdown = (event) => {
      box.setPointerCapture(event.pointerId)
      start = fractionAt(event)
    }
    box.onpointermove = (event) => start !== null && showRange([start, fractionAt(event)])
    box.onpointerup = (event) => {
      if (start !== null) app.use(id, [start, fractionAt(event)])
      start = null
    }
    const update = (widget) => {
      box.ariaLabel = widget.label
      if (bars.children.length !== widget.bars.length) bars.replaceChildren(...widget.bars.map(() => element('i')))
      widget.bars.forEach((height, index) => { bars.children[index].style.height = `${100 * height}%` })
      if (start === null) showRange(widget.value)
    }
    return { element: box, update }
  },

  legend () {
    const [label, ramp, low, high] = [element('div'), element('div', 'sv-ramp'), element('span'), element('span')]
    const update = (widget) => {
      ramp.style.background = `linear-gradient(to right, ${widget.colors.join(', ')})`
      setText(label, widget.label)
      setText(low, widget.low)
      setText(high, widget.high)
    }
    return { element: element('div', 'sv-legend', label, ramp, element('div', 'sv-ends sv-muted', low, high)), update }
  },

  gizmo ({ id, axes }, app) {
    const svg = svgElement('svg', { viewBox: '-1 -1 2 2', 'aria-hidden': true })
    const [lines, ends] = [[], []]
    for (const { name, index } of axes) {
      const isPositive = name.startsWith('+')
      const color = `var(--sv-${AXIS_COLORS[index % 3]})`
      const end = element('button', isPositive ? '' : 'sv-negative', element('span', '', isPositive ? name[1] : ''))
      const label = `Look from ${name}`
      Object.assign(end, { type: 'button', title: label, ariaLabel: label, onclick: () => app.use(id, index) })
      end.style.setProperty('--axis', color)
      ends[index] = end
      if (isPositive) svg.append(lines[index] = svgElement('line', { stroke: color }))
    }
    const update = (widget) => widget.axes.forEach(({ index, x, y }, order) => {
      Object.assign(ends[index].style, { left: `${50 + 35 * x}%`, top: `${50 + 35 * y}%`, zIndex: order })
      lines[index]?.setAttribute('x2', 0.7 * x)
      lines[index]?.setAttribute('y2', 0.7 * y)
    })
    return { element: element('div', 'sv-gizmo', svg, ...ends), update }
  }
}
