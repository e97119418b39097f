/**
 * Runs in the browser, over the `GridData` in `#data`. Only the rows and columns in sight are in the document, so
 * the grid costs the same at any size.
 */
export const PAGE_SCRIPT = String.raw`
const byId = (id) => document.getElementById(id);
const { clusters, states, placements, pieces, rows: packed } = JSON.parse(byId('data').textContent);
const [grid, body, search, filter, dialog] = ['grid', 'rows', 'search', 'filter', 'details'].map(byId);
const rows = packed.map(([key, kind, title, state, placement, details], id) => (
  { id, key, kind, title, state, placement, details, words: (kind + ' ' + title).toLowerCase() }
));
const dense = clusters.length > 12;
const ROW = 32;
const COLUMN = dense ? 40 : 128;
const SPARE = 8;
const tiles = [...document.querySelectorAll('.cluster')];
let shown = rows;
let cursor = -1;
let onlyOn = -1;
let opened;

function element(tag, className, text = '') {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function drawRow(row, index, firstColumn, lastColumn) {
  const line = element('div', 'row');
  Object.assign(line, { id: 'row-' + row.id, role: 'row', ariaRowIndex: index + 2, ariaSelected: index === cursor });
  line.style.top = index * ROW + 'px';
  line.onclick = () => open(index);
  const name = Object.assign(element('div', 'name'), { role: 'rowheader', title: row.kind + ' ' + row.title });
  const { label, tone } = states[row.state];
  name.append(element('span', 'title', row.title), element('span', 'kind', row.kind));
  if (label) name.append(element('span', 'state ' + tone, label));
  line.append(name);
  for (const [column, replicas, tone = ''] of placements[row.placement]) {
    if (column < firstColumn || column > lastColumn) continue;
    const cell = element('div', 'cell ' + tone, replicas ?? '✓');
    const title = clusters[column] + (replicas === null ? '' : ': ' + replicas) + (tone === 'warn' ? ', leaving' : '');
    Object.assign(cell, { role: 'gridcell', ariaColIndex: column + 2, title });
    cell.style.left = column * COLUMN + 'px';
    line.append(cell);
  }
  return line;
}

function draw() {
  const first = Math.max(0, Math.floor(grid.scrollTop / ROW) - SPARE);
  const inSight = shown.slice(first, first + Math.ceil(innerHeight / ROW) + 2 * SPARE);
  const left = Math.floor(grid.scrollLeft / COLUMN);
  const right = left + Math.ceil(grid.clientWidth / COLUMN);
  body.replaceChildren(...inSight.map((row, offset) => drawRow(row, first + offset, left, right)));
  grid.setAttribute('aria-activedescendant', shown[cursor] ? 'row-' + shown[cursor].id : '');
}

function narrow() {
  const placedOn = (test) => placements.map((cells) => cells.some(([column]) => test(column)));
  const tests = search.value.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const named = clusters.map((name) => name.toLowerCase() === word);
    const there = placedOn((column) => named[column]);
    return (row) => there[row.placement] || row.words.includes(word);
  });
  const there = placedOn((column) => column === onlyOn);
  if (onlyOn >= 0) tests.push((row) => there[row.placement]);
  if (filter.value) tests.push((row) => row.state === Number(filter.value));
  shown = rows.filter((row) => tests.every((test) => test(row)));
  cursor = -1;
  const count = (list) => list.length.toLocaleString('en-US');
  const total = count(rows) + (rows.length === 1 ? ' object' : ' objects');
  byId('count').textContent =
    (tests.length ? count(shown) + ' of ' : '') + total + (onlyOn < 0 ? '' : ' on ' + clusters[onlyOn]);
  byId('empty').hidden = shown.length > 0;
  grid.ariaRowCount = shown.length + 1;
  body.style.height = shown.length * ROW + 'px';
  grid.scrollTop = 0;
  draw();
}

async function detailsOf(row) {
  if (row.details) return row.details.map((piece) => pieces[piece]).join('');
  const response = await fetch('?explain=' + encodeURIComponent(row.key));
  if (!response.ok) throw new Error(response.statusText);
  return response.text();
}

async function open(index) {
  const row = (opened = shown[(cursor = index)]);
  draw();
  byId('subject').textContent = row.kind + ' ' + row.title;
  byId('why').textContent = 'Loading…';
  dialog.showModal();
  const html = await detailsOf(row).catch(() => '<p>The daemon did not answer. Reload the page.</p>');
  if (opened === row) byId('why').innerHTML = html;
}

grid.onkeydown = (event) => {
  const page = Math.floor(grid.clientHeight / ROW) - 4;
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity };
  if (!shown.length || (event.key !== 'Enter' && !(event.key in steps))) return;
  event.preventDefault();
  if (event.key === 'Enter') return open(Math.max(0, cursor));
  cursor = Math.max(0, Math.min(shown.length - 1, cursor + steps[event.key]));
  const room = grid.clientHeight - byId('head').offsetHeight;
  grid.scrollTop = Math.min(cursor * ROW, Math.max(grid.scrollTop, (cursor + 1) * ROW - room));
  draw();
};
for (const tile of tiles) {
  tile.onclick = () => {
    onlyOn = tile.ariaPressed === 'true' ? -1 : Number(tile.value);
    for (const other of tiles) other.ariaPressed = Number(other.value) === onlyOn;
    grid.scrollLeft = (onlyOn - 2) * COLUMN;
    narrow();
  };
}
document.onkeydown = (event) => {
  if (event.key !== '/' || event.target === search || dialog.open) return;
  event.preventDefault();
  search.focus();
};
dialog.onclick = ({ target }) => (target === dialog || target === byId('close')) && dialog.close();
search.oninput = filter.onchange = narrow;
grid.onscroll = window.onresize = draw;

grid.classList.toggle('dense', dense);
const sizes = { '--row': ROW + 'px', '--column': COLUMN + 'px', '--columns': clusters.length };
for (const [name, value] of Object.entries(sizes)) grid.style.setProperty(name, value);
narrow();
`;
