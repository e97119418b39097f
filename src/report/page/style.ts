/** The grid's script sets `--column` and `--row`, since it places cells by them. */
export const PAGE_STYLE = `
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --line: #dfe3e8; --text: #1b2330; --quiet: #5d6878; --hover: #eef2f7;
  --accent: #1f62d0; --good: #17794a; --warn: #946200; --bad: #c4302b;
  --name: min(400px, 62vw);
  font: 14px/1.45 Inter, system-ui, -apple-system, "Segoe UI", sans-serif;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0e1218; --card: #161c25; --line: #2a3341; --text: #e3e8ef; --quiet: #96a2b3; --hover: #1f2835;
    --accent: #74a9ff; --good: #52c78c; --warn: #e6b450; --bad: #ff8078;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { max-width: 1680px; margin: 0 auto; padding: 24px 28px 40px; background: var(--page); color: var(--text); }
h1 { margin: 0 0 8px; font-size: 22px; letter-spacing: -.01em; }
h1 span { color: var(--quiet); font-weight: 400; }
h2 { margin: 24px 0 8px; font-size: 15px; }
p { margin: 4px 0; }
code, pre { font: 12.5px ui-monospace, SFMono-Regular, Menlo, Consolas, monospace; overflow-wrap: anywhere; }
pre { width: fit-content; margin: 8px 0; padding: 8px 12px; user-select: all; }
button, input, select { font: inherit; color: inherit; }
button { cursor: pointer; }
:focus-visible { outline: 2px solid var(--accent); outline-offset: 1px; }
.note, .kind, small, th { color: var(--quiet); }
.good { --tone: var(--good); } .warn { --tone: var(--warn); } .bad { --tone: var(--bad); } .quiet { --tone: var(--quiet); }
.state { color: var(--tone); font-weight: 500; white-space: nowrap; }
.state::before { content: ""; display: inline-block; width: 8px; height: 8px; margin: 0 6px 1px 0; border-radius: 50%; background: var(--tone); }
.panel, pre, .cluster, #grid, input, select, #close { border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.panel { max-height: 320px; margin: 8px 0; overflow: auto; }
ul.panel { padding: 8px 12px 8px 28px; }
table { width: 100%; border-collapse: collapse; }
th, td { padding: 6px 12px; text-align: left; vertical-align: top; }
th { font-size: 12px; font-weight: 500; white-space: nowrap; }
td { border-top: 1px solid var(--line); }

#clusters { display: flex; flex-wrap: wrap; gap: 12px 24px; max-height: 340px; margin: -3px; padding: 3px; overflow: auto; }
#clusters h3 { margin: 0 0 6px; font-size: 12px; font-weight: 600; }
#clusters h3 span { color: var(--quiet); font-weight: 400; }
.tiles { display: flex; flex-wrap: wrap; gap: 8px; }
.cluster { display: grid; align-content: start; gap: 3px; width: 184px; padding: 9px 12px; text-align: left; overflow-wrap: anywhere; }
.cluster:hover { background: var(--hover); }
.cluster[aria-pressed="true"] { border-color: var(--accent); box-shadow: 0 0 0 1px var(--accent); }
.cluster .state, .cluster small { font-size: 12px; }
.load { display: flex; align-items: center; gap: 8px; }
progress { flex: 1; width: 0; height: 5px; border: 0; border-radius: 3px; appearance: none; background: var(--line); overflow: hidden; }
progress::-webkit-progress-bar { background: var(--line); }
progress::-webkit-progress-value { background: var(--tone, var(--accent)); }
progress::-moz-progress-bar { background: var(--tone, var(--accent)); }

.tools { display: flex; flex-wrap: wrap; align-items: center; gap: 8px; margin-bottom: 8px; }
input, select, #close { height: 34px; padding: 0 10px; }
input { width: min(400px, 100%); }
#count { margin-left: auto; color: var(--quiet); }
#grid { position: relative; max-height: 78vh; overflow: auto; }
#head, #rows { width: calc(var(--name) + var(--columns) * var(--column)); min-width: 100%; }
#head { position: sticky; top: 0; z-index: 2; display: flex; height: 36px; border-bottom: 1px solid var(--line); background: var(--card); color: var(--quiet); font-size: 12px; font-weight: 500; }
#head .column { flex: none; width: var(--column); padding: 9px 4px; overflow: hidden; text-align: center; text-overflow: ellipsis; white-space: nowrap; color: var(--tone, inherit); }
.dense #head { height: 124px; }
.dense #head .name { align-items: end; padding-bottom: 8px; }
.dense #head .column { padding: 8px 0; line-height: var(--column); text-align: left; writing-mode: vertical-rl; rotate: 180deg; }
#rows { position: relative; }
.row { position: absolute; display: flex; width: 100%; height: var(--row); border-bottom: 1px solid var(--line); background: var(--card); cursor: pointer; }
.row:hover, .row[aria-selected="true"] { background: var(--hover); }
#grid:focus-visible .row[aria-selected="true"] .name { box-shadow: inset 3px 0 var(--accent); }
.name { position: sticky; left: 0; z-index: 1; display: flex; flex: none; align-items: center; gap: 8px; width: var(--name); padding: 0 12px; border-right: 1px solid var(--line); background: inherit; white-space: nowrap; }
.name .title { overflow: hidden; text-overflow: ellipsis; }
.name .kind, .name .state { font-size: 12px; }
.name .state { margin-left: auto; }
.cell { position: absolute; top: 4px; width: calc(var(--column) - 6px); margin-left: calc(var(--name) + 3px); overflow: hidden; border-radius: 5px; color: var(--tone, var(--accent)); background: color-mix(in srgb, currentColor 13%, transparent); font-size: 12px; font-weight: 600; font-variant-numeric: tabular-nums; line-height: calc(var(--row) - 9px); text-align: center; }
#empty { padding: 16px 0; color: var(--quiet); }

dialog { width: min(720px, 100vw); max-width: none; height: 100vh; max-height: none; margin: 0 0 0 auto; padding: 0; border: 0; border-left: 1px solid var(--line); background: var(--page); color: inherit; }
dialog > div { min-height: 100%; padding: 20px 24px; }
dialog::backdrop { background: #0007; }
dialog .panel { max-height: none; }
#subject { margin: 4px 90px 12px 0; font-size: 18px; overflow-wrap: anywhere; }
#close { float: right; }
@media (max-width: 640px) { body { padding: 16px; } .name .kind { display: none; } }
`;
