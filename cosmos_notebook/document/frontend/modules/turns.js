// Keeps each turn in sight while it runs, whatever happens to its cell.

import { replaceOutputs } from "./editor.js";
import { isInPanel } from "./prompts.js";

const WATCH_MS = 400;

export class Turns {
  running = new Map(); // The model that each one's cell had when we last looked.
  restored = new Set();
  asOpened = new Map();

  constructor(page) {
    this.page = page;
    this.cells = page.cells;
  }

  noteOpened() {
    this.asOpened = new Map(this.cells.shared.cells.map((cell) => [cell.id, cell.getSource()]));
  }

  note({ cell, running }) {
    if (running && !this.running.has(cell)) this.page.marks.clearChanged();
    if (running) this.running.set(cell, this.cells.model(cell));
    else this.running.delete(cell);
    if (running) this.timer ??= setInterval(() => this.watch(), WATCH_MS);
    this.page.changes.saveSoon();
    this.page.talk.refresh();
  }

  watch() {
    for (const [cell, known] of this.running) {
      const model = this.cells.model(cell);
      if (known && !model) this.stop(cell);
      else if (model && (model !== known || !model.outputs?.length)) {
        this.running.set(cell, model); // It was moved or cleared, and its dialog has gone with that.
        this.page.channel.tell({ op: "lost", cell });
      }
    }
    if (this.running.size) return;
    clearInterval(this.timer);
    this.timer = undefined;
  }

  // With `quietly`, its cell ends without an error, which would cancel the run that replaces it.
  stop(cell, quietly = false) {
    if (this.running.delete(cell)) this.page.channel.tell({ op: "stop", cell, quietly });
  }

  // The kernel has ended, and its widgets are dead.
  abandon() {
    const { context, executions, talk } = this.page;
    for (const cell of this.running.keys()) {
      const model = isInPanel(cell) ? talk.entries.get(cell) : this.cells.model(cell);
      if (!model || (context.model.collaborative && !executions.sent.has(cell))) continue;
      const pieces = this.page.nodes(cell)[0]?.querySelectorAll(".auggie-piece .jp-RenderedHTMLCommon") ?? [];
      // biome-ignore lint/performance/useDomNodeTextContent: it keeps line breaks, though it is empty when out of sight.
      const shown = [...pieces].map((each) => (each.innerText || each.textContent).trim());
      const lines = [...shown, "Stopped, because the kernel restarted."];
      const data = { "text/plain": lines.filter(Boolean).join("\n") };
      replaceOutputs(model, [{ output_type: "display_data", data, metadata: {} }], true);
    }
    this.running.clear();
  }

  // A turn's output, in a page that has not seen its cell begin to run.
  restore(request) {
    const { cell, source, outputs } = request;
    const model = isInPanel(cell) ? this.page.talk.entry(cell, source) : this.cellFor(request);
    if (!model) return;
    this.restored.add(cell);
    if (this.running.has(cell)) this.running.set(cell, this.cells.model(cell));
    const printed = model.trusted ? model.outputs.toJSON().filter((each) => each.output_type === "stream") : [];
    replaceOutputs(model, [...printed, ...outputs], true);
  }

  // `newer` says that the prompt was run after the file was last saved.
  cellFor({ cell, source, after, newer }) {
    const found = this.cells.model(cell) ?? this.onlyTwin(source);
    if (!found && (this.restored.has(cell) || this.asOpened.has(cell))) return null; // The user has deleted it.
    if (!found) {
      this.page.editor.insert({ after, content: { id: cell, cell_type: "code", source } });
      return this.cells.model(cell);
    }
    const text = found.sharedModel.getSource();
    if (newer && text !== source && text === this.asOpened.get(found.id)) found.sharedModel.setSource(source);
    return found.type === "code" ? found : null;
  }

  // A file of an old format has no ids, so its cells get new ones each time that it is opened.
  onlyTwin(source) {
    const twins = this.cells.all.filter((each) => each.sharedModel.getSource() === source);
    return this.page.context.model.nbformatMinor < 5 && twins.length === 1 ? twins[0] : undefined;
  }
}
