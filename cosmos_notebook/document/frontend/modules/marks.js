// Marks on cells: those that a turn has changed, and those whose output may be stale.

import { button, element } from "./dom.js";

export class Marks {
  stale = new Set();
  changed = new Set();

  constructor(cells) {
    this.cells = cells;
  }

  showStale(ids) {
    this.stale = new Set(ids);
    this.redraw();
  }

  noteChanged(id) {
    this.changed.add(id);
    this.redraw();
  }

  clearChanged() {
    if (!this.changed.size) return;
    this.changed.clear();
    this.redraw();
  }

  staleAbove(cell) {
    if (!this.stale.size || !this.cells.model(cell)) return [];
    const above = this.cells.all.slice(0, this.cells.position(cell));
    return above.map((each) => each.id).filter((id) => this.stale.has(id));
  }

  runStale() {
    for (const { id } of this.cells.all.filter((each) => this.stale.has(each.id))) this.cells.run(id);
  }

  redraw() {
    for (const cell of [...this.cells.views].flatMap((view) => view.content.widgets)) {
      const isStale = this.stale.has(cell.model?.id);
      cell.toggleClass("auggie-changed", this.changed.has(cell.model?.id));
      if (isStale === cell.hasClass("auggie-stale")) continue;
      cell.toggleClass("auggie-stale", isStale);
      if (isStale) cell.node.append(this.note());
      else cell.node.querySelector(":scope > .auggie-stale-note")?.remove();
    }
  }

  note() {
    const note = element("div", "auggie-stale-note");
    note.append("This output may be stale.", button("Run stale cells", () => this.runStale()));
    return note;
  }
}
