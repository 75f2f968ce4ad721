// Changes a notebook's cells and their outputs.
//
// Each change returns its `result`, and a function that takes it `back`. One that finds its work
// already done succeeds, because a request may have reached the page that this one has replaced.

const TURNS = "auggie_turns";

export class Editor {
  edits = 0;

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

  edit({ cell, expected, source }) {
    if (this.cells.checked({ cell }).sharedModel.getSource() === source) return {};
    const model = this.cells.checked({ cell, expected }).sharedModel;
    if (model.getMetadata("editable") === false) throw new Error("locked");
    if (`${expected}${source}`.includes("\r")) this.replace(cell, { ...model.toJSON(), source });
    else this.undoable(model, () => model.setSource(source));
    this.cells.flash(cell);
    return { back: () => this.edit({ cell, expected: source, source: expected }) };
  }

  // The editor counts CRLF as one character and the model as two, so such a text cannot be patched.
  replace(cell, content) {
    const { shared } = this.cells;
    const at = this.cells.position(cell);
    this.undoable(shared, () => {
      shared.deleteCell(at);
      shared.insertCell(at, content);
    });
  }

  remove(request) {
    const { shared } = this.cells;
    const content = this.cells.checked(request).sharedModel.toJSON();
    if (content.metadata.editable === false || content.metadata.deletable === false) throw new Error("locked");
    const at = this.cells.position(request.cell);
    const after = shared.cells[at - 1]?.id ?? null;
    this.undoable(shared, () => shared.deleteCell(at));
    return { result: content, back: () => this.insert({ after, content }) };
  }

  // At the top if `after` is null, and at the end if there is no such cell.
  insert({ after, content }) {
    const { shared } = this.cells;
    const { id } = content;
    if (this.cells.model(id)) return { result: id };
    const at = after === null ? 0 : this.cells.position(after) + 1 || shared.cells.length;
    this.undoable(shared, () => shared.insertCell(at, content));
    if (content.cell_type === "markdown") for (const widget of this.cells.widgets(id)) widget.rendered = true;
    this.cells.flash(id);
    return { result: id, back: () => this.remove({ cell: id, expected: content.source }) };
  }

  // Its result takes it back too, unless the cell has run again by then.
  place({ cell, outputs, count, trusted = true, over }) {
    const model = this.cells.checked({ cell });
    if (over !== undefined && model.executionCount !== over) throw new Error("changed");
    const was = { outputs: model.outputs.toJSON(), count: model.executionCount, trusted: model.trusted };
    replaceOutputs(model, outputs, trusted);
    model.executionCount = count;
    Reflect.set(model, "isDirty", false); // JupyterLab 4.0 has no setter, and this does not throw.
    this.offers.remove(cell);
    this.cells.flash(cell);
    const result = { ...was, cell, over: count };
    return { result, back: () => this.place(result) };
  }

  // A recording that has to travel with its prompt. With no `turn`, there is none any more.
  carry({ cell, occurrence, turn }) {
    const model = this.cells.model(cell)?.sharedModel;
    const turns = { ...model?.getMetadata(TURNS) };
    if (!model || (turns[occurrence] ?? null) === turn) return;
    if (turn === null) delete turns[occurrence];
    else turns[occurrence] = turn;
    if (Object.keys(turns).length) model.setMetadata(TURNS, turns);
    else model.deleteMetadata(TURNS);
  }
}

// Cleared first, so that the old outputs never gain the new ones' trust.
export function replaceOutputs(model, outputs, trusted) {
  model.outputs.clear();
  model.trusted = trusted;
  model.outputs.fromJSON(outputs);
}
