// A notebook's cells, by id. The model is the notebook's; any number of views may show it.

import { jupyter } from "./jupyter.js";

export class Cells {
  views = new Set();

  constructor(app, context) {
    this.app = app;
    this.context = context;
  }

  get shared() {
    return this.context.model.sharedModel;
  }

  get all() {
    return [...this.context.model.cells];
  }

  // The one in front, or else the newest.
  get view() {
    const { currentWidget } = this.app.shell;
    return this.views.has(currentWidget) ? currentWidget : [...this.views].at(-1);
  }

  model(id) {
    return this.all.find((cell) => cell.id === id);
  }

  position(id) {
    return this.shared.cells.findIndex((cell) => cell.id === id);
  }

  widget(id, view = this.view) {
    return view?.content.widgets.find((cell) => cell.model?.id === id);
  }

  widgets(id) {
    return [...this.views].map((view) => this.widget(id, view)).filter(Boolean);
  }

  // The cell, provided that it still has the source that the kernel takes it to have.
  checked({ cell, expected }) {
    const found = this.model(cell);
    if (!found) throw new Error("gone");
    if (expected !== undefined && found.sharedModel.getSource() !== expected) throw new Error("changed");
    return found;
  }

  flash(id) {
    const frames = [{ backgroundColor: "rgba(53,132,228,0.35)" }, { backgroundColor: "transparent" }];
    for (const { node } of this.widgets(id)) node.animate(frames, { duration: 2500, id: "auggie-changed" });
  }

  async reveal(id, selector) {
    const { view } = this;
    const cell = this.widget(id);
    if (!cell) return;
    this.app.shell.activateById(view.id);
    await view.content.scrollToCell(cell, "center");
    if (selector) cell.node.querySelector(selector)?.scrollIntoView({ block: "center" });
    else this.flash(id);
  }

  runAll() {
    const { content, sessionContext } = this.view;
    jupyter.NotebookActions.runAll(content, sessionContext);
  }

  run(id) {
    const { content, sessionContext } = this.view;
    this.checked({ cell: id });
    const usersPlace = content.activeCellIndex;
    content.deselectAll();
    content.activeCellIndex = this.position(id);
    jupyter.NotebookActions.run(content, sessionContext);
    content.activeCellIndex = usersPlace; // Or the next Shift+Enter would run the cell yet again.
  }
}
