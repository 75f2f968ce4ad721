// Changes a notebook's cells and their outputs.

const TURNS = "auggie_turns";

export class Editor {
  edits = 0;
  restored = new Set();

  constructor(cells, offers) {
    this.cells = cells;
    this.offers = offers;
  }

  // As one step of the notebook's own undo.
  undoable(model, change) {
    model.undoManager?.stopCapturing();
    model.transact(change);
    model.undoManager?.stopCapturing();
    this.edits += 1;
  }

  edit(request) {
    const model = this.cells.checked(request).model.sharedModel;
    if (model.getMetadata("editable") === false) throw new Error("locked");
    this.undoable(model, () => model.setSource(request.source));
    this.cells.flash(request.cell);
  }

  remove(request) {
    const { notebook, shared } = this.cells;
    const at = notebook.widgets.indexOf(this.cells.checked(request));
    const was = shared.getCell(at).toJSON();
    if (was.metadata.editable === false || was.metadata.deletable === false) throw new Error("locked");
    this.undoable(shared, () => shared.deleteCell(at));
    return was;
  }

  insert({ after, content }) {
    const { notebook, shared } = this.cells;
    const { widgets } = notebook;
    const at = after === null ? 0 : widgets.indexOf(this.cells.widget(after)) + 1 || widgets.length;
    this.undoable(shared, () => shared.insertCell(at, content));
    const added = widgets[at];
    if (added.model.type === "markdown") added.rendered = true;
    this.cells.flash(added.model.id);
    return added.model.id;
  }

  // Returns what takes it back, unless the cell has run again by then.
  place({ cell, outputs, count, trusted = true, over }) {
    const { model } = this.cells.checked({ cell });
    if (over !== undefined && model.executionCount !== over) throw new Error("changed");
    const was = { outputs: model.outputs.toJSON(), count: model.executionCount, trusted: model.trusted };
    replaceOutputs(model, outputs, trusted);
    model.executionCount = count;
    model.isDirty = false;
    this.offers.remove(cell);
    this.cells.flash(cell);
    return { ...was, cell, over: count };
  }

  // A recording that has to travel with its prompt. With no `turn`, there is none any more.
  carry({ cell, occurrence, turn }) {
    const model = this.cells.widget(cell)?.model.sharedModel;
    const turns = { ...model?.getMetadata(TURNS) };
    if (!model || (turns[occurrence] ?? null) === turn) return;
    if (turn === null) delete turns[occurrence];
    else turns[occurrence] = turn;
    if (Object.keys(turns).length) model.setMetadata(TURNS, turns);
    else model.deleteMetadata(TURNS);
  }

  // A turn's output, in a page that has not seen its cell begin to run.
  restore({ cell, source, after, outputs }) {
    const twin = this.cells.notebook.widgets.findLast((each) => each.model.sharedModel.getSource() === source);
    const content = { id: cell, cell_type: "code", source };
    const found = this.cells.widget(cell) ?? twin;
    if (!found && this.restored.has(cell)) return; // The user has deleted it.
    const { model } = found ?? this.cells.widget(this.insert({ after, content }));
    if (!this.restored.has(cell) && model.sharedModel.getSource() !== source) model.sharedModel.setSource(source);
    this.restored.add(cell);
    const others = model.trusted ? model.outputs.toJSON().filter((each) => each.output_type === "stream") : [];
    replaceOutputs(model, [...others, ...outputs], true);
  }
}

// Cleared first, so that the old outputs never gain the new ones' trust.
function replaceOutputs(model, outputs, trusted) {
  model.outputs.clear();
  model.trusted = trusted;
  model.outputs.fromJSON(outputs);
}
