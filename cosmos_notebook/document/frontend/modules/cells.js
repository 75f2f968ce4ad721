// A notebook's cells on the screen: finds, shows and runs them by id.

export class Cells {
  constructor(app, panel) {
    this.app = app;
    this.panel = panel;
    this.notebook = panel.content;
  }

  get shared() {
    return this.notebook.model.sharedModel;
  }

  widget(id) {
    return this.notebook.widgets.find((cell) => cell.model.id === id);
  }

  // The cell, provided that it still has the source that the kernel takes it to have.
  checked({ cell, expected }) {
    const found = this.widget(cell);
    if (!found) throw new Error("gone");
    if (expected !== undefined && found.model.sharedModel.getSource() !== expected) throw new Error("changed");
    return found;
  }

  flash(id) {
    const frames = [{ backgroundColor: "rgba(53,132,228,0.35)" }, { backgroundColor: "transparent" }];
    this.widget(id)?.node.animate(frames, { duration: 2500, id: "auggie-changed" });
  }

  async reveal(id, selector) {
    const cell = this.widget(id);
    if (!cell) return;
    this.app.shell.activateById(this.panel.id);
    await this.notebook.scrollToCell(cell, "center");
    if (selector) cell.node.querySelector(selector)?.scrollIntoView({ block: "center" });
    else this.flash(id);
  }

  run(id) {
    this.notebook.deselectAll();
    this.notebook.activeCellIndex = this.notebook.widgets.indexOf(this.checked({ cell: id }));
    this.app.shell.activateById(this.panel.id);
    this.app.commands.execute("notebook:run-cell");
  }
}
